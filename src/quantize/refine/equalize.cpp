#include "quantize/refine/equalize.h"

#include <algorithm>
#include <cmath>

#include "core/base/interrupt.h"
#include "quantize/place/chains.h"

namespace skerry::quantization {
namespace {

/// Calls `visit(weights, output channel, input channel)` for the taps between each pair.
template <class Visit>
void for_weights(const Layer& layer, Tensor& rows, const Visit& visit) {
  const Index inputs = layer.weights.shape()[1 - layer.axis];
  const Index taps = layer.depth() / inputs;
  const std::span<float> all = rows.values<float>();
  for (Index out = 0; out < layer.channels(); ++out) {
    const Index first = out / (layer.channels() / layer.groups) * inputs;
    for (Index in = 0; in < inputs; ++in)
      visit(all.subspan((out * inputs + in) * taps, taps), out, first + in);
  }
}

/// Below this, a SiLU or a HardSwish gives zero, to within 8 bits of any likely range.
constexpr float gate_floor = -7;

/// Bounds the gain of a channel that was silent.
constexpr float least_part = 0.02F;

/// For each channel, the part that it may need of the range of a tensor. One channel's extremes are
/// less certain than the whole tensor's: a feature that the samples lack may be strong in others.
/// So the more the two halves of the samples differ, the larger the margin, and the less a
/// channel is set apart from the rest.
Floats parts_needed(const Seen& tensor, float floor) {
  // The shorter side of the range may grow a little, if that lets the longer be used better.
  const Range whole = Range{std::max(tensor.range.min, floor), tensor.range.max}.with_zero();
  const float above = std::max(whole.max, -whole.min / 4);
  const float below = std::max(-whole.min, whole.max / 4);
  const auto log_part = [&](Range range) {
    return std::log(std::max({range.max / above, -std::max(range.min, floor) / below, least_part}));
  };
  Floats parts(tensor.channels.size());
  if (above == 0) return parts;
  Floats gaps;
  float variance = 0;
  for (const auto& [even, odd] : tensor.channels) {
    // With one batch, there is no second half to compare.
    gaps.push_back(odd.min > odd.max ? 0.3F : std::abs(log_part(even) - log_part(odd)));
    variance += gaps.back() * gaps.back() / static_cast<float>(parts.size());
  }
  for (std::size_t c = 0; c < parts.size(); ++c) {
    const auto& [even, odd] = tensor.channels[c];
    const float margin = 1.5F * std::max(std::sqrt(variance), gaps[c]);
    const float needed = std::min(std::max(log_part(even), log_part(odd)) + margin, 0.0F);
    parts[c] = std::exp(needed * std::max(1 - std::sqrt(variance), 0.0F));
  }
  return parts;
}

/// Whether only a gate and its product read the tensor.
bool is_gated(ValueId id, const Chain& chain, const Network& network) {
  const std::vector<int>& readers = network.readers[id];
  if (readers.empty()) return false;
  const bool has_gate = chain.gates.contains(readers[0]) || chain.restorers.contains(readers[0]);
  return has_gate && readers.size() == (network.steps[readers[0]].is(Op::HardSwish) ? 1U : 2U);
}

Floats parts_needed(const Chain& chain, const Network& network, const Observations& seen) {
  Floats parts(seen[chain.tensors[0]].channels.size(), 1e-3F);
  for (const ValueId id : chain.tensors) {
    const float floor = is_gated(id, chain, network) ? gate_floor : seen[id].range.min;
    std::ranges::transform(parts, parts_needed(seen[id], floor), parts.begin(), std::ranges::max);
  }
  return parts;
}

/// For each channel, the largest weight that makes it, or that reads it, over the largest of all.
Floats weight_parts(const Network& network, const std::set<int>& steps, std::size_t channels,
                    bool as_output) {
  Floats parts(channels, 1e-3F);
  for (const int step : steps) {
    const Layer& layer = *network.steps[step].layer;
    Tensor rows = layer.rows();
    const Range all = range_of(rows.values<float>()).with_zero();
    const float largest = std::max({-all.min, all.max, 1e-30F});
    for_weights(layer, rows, [&](std::span<float> taps, Index out, Index in) {
      float& part = parts[as_output ? out : in];
      for (const float w : taps) part = std::max(part, std::abs(w) / largest);
    });
  }
  return parts;
}

Floats gains_of(const Chain& chain, const Network& network, const Observations& seen,
                const Constraints& constraints) {
  Floats gains = parts_needed(chain, network, seen);
  if (!constraints.per_channel_weights) {
    const Floats written = weight_parts(network, chain.writers, gains.size(), true);
    const Floats read = weight_parts(network, chain.readers, gains.size(), false);
    for (std::size_t c = 0; c < gains.size(); ++c)
      gains[c] = std::sqrt(read[c] / std::max(written[c], gains[c]));
    // A restorer's factors are at most 1.
    const float least =
        chain.gates.empty() && chain.restorers.empty() ? 1 : std::ranges::min(gains);
    for (float& gain : gains) gain /= least;
    return gains;
  }

  const float widest = std::ranges::max(gains);
  for (float& gain : gains) gain = widest / gain;
  return gains;
}

/// Has the chain's restorers undo `gains`, which first change so that 8 bits do that exactly.
void restore(const Chain& chain, Floats& gains, Network& network, const Constraints& constraints) {
  const float step = Grid({0, 1}, 8, constraints).scale;
  Floats factors;
  for (float& gain : gains) {
    factors.push_back(std::max(nearest(1 / gain / step), 1.0F) * step);
    gain = 1 / factors.back();
  }
  for (const int restorer : chain.restorers) {
    Tensor& data = network.graph.values[network.steps[restorer].operands[1]].data;
    data = Tensor::of(data.shape(), factors);
  }
}

void apply(const Chain& chain, const Floats& gains, Network& network, Observations& seen) {
  for (const bool writes : {true, false}) {
    for (const int step : writes ? chain.writers : chain.readers) {
      Layer& layer = *network.steps[step].layer;
      Tensor rows = layer.rows();
      for_weights(layer, rows, [&](std::span<float> taps, Index out, Index in) {
        for (float& w : taps) w = writes ? w * gains[out] : w / gains[in];
      });
      layer.weights = layer.from_rows(rows);
      for (std::size_t c = 0; writes && c < layer.bias.size(); ++c) layer.bias[c] *= gains[c];
    }
  }
  for (const ValueId id : chain.tensors) {
    const float floor = is_gated(id, chain, network) ? gate_floor : seen[id].range.min;
    seen[id].range = seen[id].held_out = {};
    for (std::size_t c = 0; c < gains.size(); ++c) {
      for (Range& range : seen[id].channels[c]) {
        range = {std::max(range.min, floor) * gains[c], range.max * gains[c]};
        seen[id].range.include(range);
      }
    }
  }
}

}  // namespace

std::vector<int> gates_in_the_way(const Network& network, const Observations& seen,
                                  const Placement& placement, const Constraints& constraints) {
  // Each costs a pass over its tensor in every run, which must buy a bit and a half.
  constexpr double least_gain = 2.8;
  std::vector<int> gates;
  if (!constraints.per_channel_weights && !constraints.always_equalize) return gates;
  for (const Chain& chain : find_chains(network, seen)) {
    const auto may_open = [&](int step) {
      if (!constraints.always_equalize) return placement.is_quantized(step);
      // Only beside a Mul that the target runs, and that was not denied.
      const Step& gate = network.steps[step];
      return gate.op.ends_with("Sigmoid") && placement.is_quantized(step) &&
             placement.is_quantized(network.readers[gate.results[0]][0]);
    };
    if (chain.gates.empty() || !std::ranges::all_of(chain.gates, may_open)) continue;
    const Floats gains = gains_of(chain, network, seen, constraints);
    double log_gain = 0;
    for (const float gain : gains) log_gain += std::log(gain) / std::ssize(gains);

    if (log_gain >= std::log(least_gain))
      gates.insert(gates.end(), chain.gates.begin(), chain.gates.end());
  }
  return gates;
}

int equalize(Network& network, Observations& seen, const Placement& placement,
             const Constraints& constraints) {
  int count = 0;
  for (const Chain& chain : find_chains(network, seen)) {
    check_interrupt();
    const auto is_quantized = [&](ValueId id) { return placement.bits[id] != float_bits; };
    if (!chain.gates.empty() || std::ranges::none_of(chain.tensors, is_quantized)) continue;
    // A channel that was weak in a handful of values may be strong in the next.
    const Seen& first = seen[chain.tensors[0]];
    if (first.count < handful * std::ssize(first.channels)) continue;
    Floats gains = gains_of(chain, network, seen, constraints);
    if (!chain.restorers.empty()) restore(chain, gains, network, constraints);
    apply(chain, gains, network, seen);
    ++count;
  }
  return count;
}

}  // namespace skerry::quantization
