#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "core/ops/lowered/integers.h"
#include "targets/cortex_m/compiler/lower/lowering.h"

namespace skerry::cortex_m {
namespace {

template <class T>
bool all_fit(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double x) { return numeric_cast<T>(x) == x; });
}

}  // namespace

Tensor LayerWeights::stored() const {
  std::vector<double> all;
  for (const std::vector<double>& filter : filters)
    all.insert(all.end(), filter.begin(), filter.end());
  const DType dtype = all_fit<std::int8_t>(all)    ? DType::i8
                      : all_fit<std::int16_t>(all) ? DType::i16
                                                   : DType::f32;
  return converted(Tensor::of({std::ssize(all)}, all), dtype);
}

std::optional<Int8Filters> LayerWeights::fixed_point(Index first, Index end) const {
  Int8Filters result;
  for (Index f = first; f < end; ++f) {
    if (!all_fit<std::int8_t>(filters[f])) return std::nullopt;
    std::vector<std::int8_t>& weights = result.weights.emplace_back(filters[f].size());
    double multiplier = std::round(std::ldexp(factors[f], 32));
    double bias = biases[f];
    double reach = 0;
    for (std::size_t i = 0; i < weights.size() && multiplier != 0; ++i) {
      weights[i] = static_cast<std::int8_t>(filters[f][i]);
      reach += 512 * std::abs(filters[f][i]);  // Leaves room for zero points and folded channels
    }
    if (reach == 0) {
      multiplier = 0x1p24;
      bias = std::clamp(std::nearbyint(bias), -512.0, 512.0);
    }
    // Divide by the multiplier as it was rounded, so that its rounding error does not scale a large
    // bias.
    bias = std::round(std::ldexp(bias, 32) / multiplier);
    if (!(std::abs(multiplier) < 0x1p31 && std::abs(bias) + reach < 0x1p31)) return std::nullopt;
    result.multipliers.push_back(static_cast<Index>(multiplier));
    result.biases.push_back(static_cast<Index>(bias));
  }
  return result;
}

std::optional<LayerWeights> weights_of(Lowering& l, const Node& layer, const ops::Filter& filter) {
  const Node* source = l.producer(layer.input(1));
  const auto kept =
      ops::keeps_integers(source) ? passes::match_dequantize(l.graph, source) : std::nullopt;
  const Tensor* tensor = l.constant(kept ? kept->id : layer.input(1));
  if (tensor == nullptr) return std::nullopt;

  const Index count = filter.groups * filter.out_channels;
  const Index taps = element_count(filter.kernel);
  const Index depth = taps * filter.in_channels;

  QuantParams quant = kept ? kept->quant : QuantParams();
  if (const auto* conv = ops::as<ops::IntegerConv>(layer))
    quant.zero_points = conv->weight_zero_points;
  LayerWeights weights = {.biases = std::vector<double>(count)};
  const std::vector<double> values = to_doubles(*tensor);

  for (Index f = 0; f < count; ++f) {
    weights.factors.push_back(quant.scale(f));
    std::vector<double>& row = weights.filters.emplace_back(depth);
    for (Index i = 0; i < depth; ++i) {
      row[i % taps * filter.in_channels + i / taps] =
          values[filter.channels_first ? i * count + f : f * depth + i] - quant.zero_point(f);
    }
  }
  return weights;
}

}  // namespace skerry::cortex_m
