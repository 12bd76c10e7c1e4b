#pragma once

// Programs of the SDP: real factors and terms as 16-bit operands and shifts. Each function throws
// if its result, before it is rounded, could be a whole step from the true one.

#include <optional>

#include "core/graph/quant_params.h"
#include "targets/nvdla/compiler/schedule.h"

namespace skerry::nvdla::compiler {

using Reals = std::vector<double>;

/// A unit of the SDP, with its operand if that is in memory.
struct SdpStage {
  SdpUnit unit;
  Feature operand;
};

struct SdpConfig {
  SdpStage x1, x2;
  Converter converter = {.enable = 1};

  /// For a part of the result.
  SdpConfig channels(IndexRange range) const;
  SdpConfig part(IndexRange rows, IndexRange columns) const;

  /// Makes `low` the least result, if the ReLU of a unit can.
  bool take_floor(Index low);
};

/// `x * factor + term` is a real number, for an integer `x` within `reach` of 0.
struct LinearMap {
  double factor = 0;
  double term = 0;
  double reach = 0;
};

/// What an int8 with those parameters stands for.
LinearMap dequantizer_of(const QuantParams& quant);

/// Real numbers for a cube: one for all, one for each channel, or one for each element in CHW
/// order.
struct RealCube {
  FeatureLayout layout;
  Reals values;
};

/// What is done to a number `x` and an operand `c`.
enum class SdpFunction { add, subtract, subtract_from, multiply, max, min, leak };

/// There is one line for all channels, or one for each.
SdpConfig rescale(Schedule& schedule, std::span<const LinearMap> maps, const QuantParams& to);

SdpConfig with_constant(Schedule& schedule, const LinearMap& x, SdpFunction function,
                        RealCube constant, const QuantParams& to);

/// Adds or subtracts a tensor, which has a number for each element or for each channel. Gives
/// nothing if the lines are too unlike for one unit, as those of a convolution may be.
std::optional<SdpConfig> with_term(Schedule& schedule, std::span<const LinearMap> maps,
                                   SdpFunction function, const Feature& term,
                                   const QuantParams& from, const QuantParams& to);

/// `from` has no zero point.
SdpConfig with_factor(const QuantParams& x, const Feature& factor, const QuantParams& from,
                      const QuantParams& to);

/// The maximum or minimum of numbers with the same scale and zero point.
SdpConfig with_bound(SdpFunction function, const Feature& bound);

SdpConfig clamp_between(Index low, Index high);

}  // namespace skerry::nvdla::compiler
