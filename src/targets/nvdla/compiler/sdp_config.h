#pragma once

// Configures the SDP, NVDLA's elementwise engine. Its two units, X1 and X2, each add and multiply
// by 16-bit operands with shifts, and a converter then rounds to int8.
//
// These functions approximate real factors and terms by such operands. Each throws if the result
// before rounding could be off by a whole unit of the output's scale.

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

  /// These two return the configuration for a part of the result.
  SdpConfig channels(IndexRange range) const;
  SdpConfig part(IndexRange rows, IndexRange columns) const;

  /// Clamps the result from below at `low` with X2's ReLU. Returns false if that cannot do it.
  bool take_floor(Index low);
};

/// Maps an integer `x` to the real number `x * factor + term`. `reach` bounds the magnitude of `x`.
struct LinearMap {
  double factor = 0;
  double term = 0;
  double reach = 0;
};

/// The map from an int8 with those parameters to its real value.
LinearMap dequantizer_of(const QuantParams& quant);

/// Real numbers for a cube: one for all, one for each channel, or one for each element in CHW
/// order.
struct RealCube {
  FeatureLayout layout;
  Reals values;
};

/// An operation on an input `x` and an operand `c`. `subtract_from` is `c - x`, and `leak` is
/// PReLU.
enum class SdpFunction { add, subtract, subtract_from, multiply, max, min, leak };

/// Requantizes to `to`. `maps` has one entry for all channels, or one for each.
SdpConfig rescale(Schedule& schedule, std::span<const LinearMap> maps, const QuantParams& to);

SdpConfig with_constant(Schedule& schedule, const LinearMap& x, SdpFunction function,
                        RealCube constant, const QuantParams& to);

/// Adds or subtracts a tensor that has a value for each element or for each channel. Returns
/// nothing if the maps differ too much for one unit, as a convolution's may.
std::optional<SdpConfig> with_term(Schedule& schedule, std::span<const LinearMap> maps,
                                   SdpFunction function, const Feature& term,
                                   const QuantParams& from, const QuantParams& to);

/// Multiplies by a tensor. Its parameters, `from`, must have no zero point.
SdpConfig with_factor(const QuantParams& x, const Feature& factor, const QuantParams& from,
                      const QuantParams& to);

/// The maximum or the minimum of two tensors with the same scale and zero point.
SdpConfig with_bound(SdpFunction function, const Feature& bound);

SdpConfig clamp_between(Index low, Index high);

}  // namespace skerry::nvdla::compiler
