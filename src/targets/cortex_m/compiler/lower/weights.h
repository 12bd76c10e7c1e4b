#pragma once

#include "core/ops/lowered/conv.h"
#include "targets/cortex_m/compiler/lower/lowering.h"

namespace skerry::cortex_m {

/// The constant weights of a layer. A result is `sum of x * weight * factor + bias`.
struct LayerWeights {
  /// Each filter by tap, and then by channel. A quantized weight is less its zero point.
  std::vector<std::vector<double>> filters;
  std::vector<double> factors;
  std::vector<double> biases;

  /// In the narrowest type that holds them exactly.
  Tensor stored() const;

  /// Filters `first` to `end` for the int8 kernels, if those can compute them.
  std::optional<Int8Filters> fixed_point(Index first, Index end) const;
};

/// Of an `ops::Conv` or `ops::IntegerConv`, without its biases. None if they are computed.
std::optional<LayerWeights> weights_of(Lowering& l, const Node& layer, const ops::Filter& filter);

}  // namespace skerry::cortex_m
