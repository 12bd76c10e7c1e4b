#include "quantize/place/recipe.h"

#include <algorithm>
#include <cmath>

namespace skerry::quantization {
namespace {

/// Half of the range of int32, which leaves the other half to the products.
constexpr double largest_bias = 0x1p30;

}  // namespace

QuantParams Recipe::params(ValueId id, int bits) const {
  const ValueId owner = placement.owner[id];
  const int step = network.producer[owner];
  const bool is_symmetric_softmax = step >= 0 && network.steps[step].is(Op::Softmax) &&
                                    constraints.has_symmetric_results(Op::Softmax);
  const Range range = network.is_constant(owner) ? range_of(network.data(owner).values<float>())
                      : is_symmetric_softmax     ? Range{0, 1}
                                             : (bits == 8 ? table.ranges8 : table.ranges16)[owner];
  return params_for(range, bits, constraints, placement.symmetric[owner]);
}

float Recipe::input_scale(int step) const {
  const int bits = placement.operand_bits[step][0];
  return is_integer_width(bits) ? params(network.steps[step].operands[0], bits).scale() : 0;
}

Floats Recipe::bias(int step) const {
  const Floats& own = network.steps[step].layer->bias;
  Floats sum = table.corrections[step];
  sum.resize(std::max(sum.size(), own.size()));
  for (std::size_t c = 0; c < own.size(); ++c) sum[c] += own[c];
  return sum;
}

QuantizedWeights Recipe::weights(int step) const {
  const LayerConstants& layer = *network.steps[step].layer;
  const int bits = placement.weight_bits[step];
  const double largest = largest_bias * input_scale(step);
  std::vector<double> least(layer.channels());
  const Floats biases = bias(step);
  for (std::size_t c = 0; largest > 0 && c < biases.size(); ++c)
    least[c % least.size()] = std::max(least[c % least.size()], std::abs(biases[c]) / largest);

  const QuantizedWeights& tuned = table.weights[step];
  if (tuned.bits != bits) return round_to_nearest(layer, bits, constraints, least);
  if (std::ranges::equal(tuned.scales, least, std::greater_equal())) return tuned;
  // Round again with coarser scales. A channel whose scale was coarse enough keeps its integers.
  for (std::size_t c = 0; c < least.size(); ++c)
    least[c] = std::max<double>(least[c], tuned.scales[c]);
  LayerConstants rounded = layer;
  rounded.weights = dequantize(layer, tuned);
  return round_to_nearest(rounded, bits, constraints, least);
}

}  // namespace skerry::quantization
