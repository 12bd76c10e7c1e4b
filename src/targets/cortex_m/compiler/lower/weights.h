#pragma once

#include "core/ops/lowered/conv.h"
#include "targets/cortex_m/compiler/lower/lowering.h"

namespace skerry::cortex_m {

/// The constant weights of a layer. A result is `sum of x * weight * factor + bias`.
struct LayerWeights {
  /// Each filter is ordered by tap, then by channel. Zero points are already subtracted.
  std::vector<std::vector<double>> filters;
  std::vector<double> factors;
  std::vector<double> biases;

  /// The weights in the narrowest type that holds them exactly.
  Tensor stored() const;

  /// Converts filters `first` to `end` for the int8 kernels. Returns nothing if those could
  /// overflow.
  std::optional<Int8Filters> fixed_point(Index first, Index end) const;
};

/// Reads the constant weights of an `ops::Conv` or `ops::IntegerConv`, with biases of 0. Returns
/// nothing if they are computed at run time.
std::optional<LayerWeights> weights_of(Lowering& l, const Node& layer, const ops::Filter& filter);

}  // namespace skerry::cortex_m
