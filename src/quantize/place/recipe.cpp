#include "quantize/place/recipe.h"

#include <algorithm>
#include <cmath>

namespace skerry::quantization {
namespace {

/// Half of the range of int32, which leaves the other half to the products.
constexpr double largest_bias = 0x1p30;

}  // namespace

Grid Recipe::grid(ValueId id, int bits) const {
  const ValueId owner = placement.owner[id];
  const bool balanced = placement.balanced[owner];
  if (network.is_constant(owner))
    return {range_of(network.graph.values[owner].data.values<float>()), bits, constraints,
            balanced};
  const int step = network.producer[owner];
  if (step >= 0 && network.steps[step].is(Op::Softmax) &&
      has_symmetric_results(network, network.steps[step], constraints)) {
    return {{0, 1}, bits, constraints, balanced};
  }
  return {(bits == 8 ? parameters.narrow : parameters.wide)[owner], bits, constraints, balanced};
}

float Recipe::input_scale(int step) const {
  const int bits = placement.operand_bits[step][0];
  return is_integer_width(bits) ? grid(network.steps[step].operands[0], bits).scale : 0;
}

Floats Recipe::bias(int step) const {
  const Floats& own = network.steps[step].layer->bias;
  Floats sum = parameters.corrections[step];
  sum.resize(std::max(sum.size(), own.size()));
  for (std::size_t c = 0; c < own.size(); ++c) sum[c] += own[c];
  return sum;
}

IntegerWeights Recipe::weights(int step) const {
  const Layer& layer = *network.steps[step].layer;
  const int bits = placement.weight_bits[step];
  const double largest = largest_bias * input_scale(step);
  std::vector<double> least(layer.channels());
  const Floats biases = bias(step);
  for (std::size_t c = 0; largest > 0 && c < biases.size(); ++c)
    least[c % least.size()] = std::max(least[c % least.size()], std::abs(biases[c]) / largest);

  const IntegerWeights& tuned = parameters.weights[step];
  if (tuned.bits != bits) return round_to_nearest(layer, bits, constraints, least);
  if (std::ranges::equal(tuned.scales, least, std::greater_equal())) return tuned;
  // Channels whose scale is coarse enough come out as they were.
  for (std::size_t c = 0; c < least.size(); ++c)
    least[c] = std::max<double>(least[c], tuned.scales[c]);
  Layer rounded = layer;
  rounded.weights = dequantize(layer, tuned);
  return round_to_nearest(rounded, bits, constraints, least);
}

}  // namespace skerry::quantization
