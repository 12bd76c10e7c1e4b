#include "quantize/refine/equalize.h"

#include <algorithm>
#include <cmath>

#include "core/base/interrupt.h"
#include "core/graph/names.h"
#include "core/graph/order.h"

namespace skerry::quantization {
namespace {

/// Calls `visit(weights, output channel, input channel)` for the taps between each pair.
template <class Visit>
void for_weights(const LayerConstants& layer, Tensor& rows, const Visit& visit) {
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

/// For each channel, the fraction of the tensor's range that it may need. One channel's extremes
/// are less certain than the whole tensor's, since a feature that the samples lack may be strong
/// elsewhere. So the more the two halves of the samples disagree, the larger the margin.
Floats parts_needed(const TensorStats& tensor, float floor) {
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

/// The least value of the tensor that matters. That is `gate_floor` if only a gate and its product
/// read it.
float floor_of(ValueId id, const EqualizationGroup& group, const Network& network) {
  const std::vector<int>& readers = network.readers[id];
  const bool is_gated =
      !readers.empty() &&
      (group.gates.contains(readers[0]) || group.rescalers.contains(readers[0])) &&
      readers.size() == (network.steps[readers[0]].is(Op::HardSwish) ? 1U : 2U);
  return is_gated ? gate_floor : network.stats[id].range.min;
}

Floats parts_needed(const EqualizationGroup& group, const Network& network) {
  Floats parts(network.stats[group.tensors[0]].channels.size(), 1e-3F);
  for (const ValueId id : group.tensors) {
    const float floor = floor_of(id, group, network);
    std::ranges::transform(parts, parts_needed(network.stats[id], floor), parts.begin(),
                           std::ranges::max);
  }
  return parts;
}

/// For each channel, the largest weight that makes it, or that reads it, over the largest of all.
Floats weight_parts(const Network& network, const std::set<int>& steps, std::size_t channels,
                    bool as_output) {
  Floats parts(channels, 1e-3F);
  for (const int step : steps) {
    const LayerConstants& layer = *network.steps[step].layer;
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

Floats gains_of(const EqualizationGroup& group, const Network& network,
                const Constraints& constraints) {
  Floats gains = parts_needed(group, network);
  if (!constraints.per_channel_weights) {
    const Floats written = weight_parts(network, group.writers, gains.size(), true);
    const Floats read = weight_parts(network, group.readers, gains.size(), false);
    for (std::size_t c = 0; c < gains.size(); ++c)
      gains[c] = std::sqrt(read[c] / std::max(written[c], gains[c]));
    // A rescaler's factors must be at most 1.
    const float least =
        group.gates.empty() && group.rescalers.empty() ? 1 : std::ranges::min(gains);
    for (float& gain : gains) gain /= least;
    return gains;
  }

  const float widest = std::ranges::max(gains);
  for (float& gain : gains) gain = widest / gain;
  return gains;
}

/// Sets the group's rescalers to undo `gains`. It first adjusts the gains so that 8-bit factors
/// undo them exactly.
void set_rescalers(const EqualizationGroup& group, Floats& gains, Network& network,
                   const Constraints& constraints) {
  const float step = params_for({0, 1}, 8, constraints).scale();
  Floats factors;
  for (float& gain : gains) {
    factors.push_back(std::max(nearest(1 / gain / step), 1.0F) * step);
    gain = 1 / factors.back();
  }
  for (const int rescaler : group.rescalers) {
    Tensor& data = network.graph.values[network.steps[rescaler].operands[1]].data;
    data = Tensor::of(data.shape(), factors);
  }
}

void apply(const EqualizationGroup& group, const Floats& gains, Network& network) {
  for (const bool writes : {true, false}) {
    for (const int step : writes ? group.writers : group.readers) {
      LayerConstants& layer = *network.steps[step].layer;
      Tensor rows = layer.rows();
      for_weights(layer, rows, [&](std::span<float> taps, Index out, Index in) {
        for (float& w : taps) w = writes ? w * gains[out] : w / gains[in];
      });
      layer.weights = layer.from_rows(rows);
      for (std::size_t c = 0; writes && c < layer.bias.size(); ++c) layer.bias[c] *= gains[c];
    }
  }
  for (const ValueId id : group.tensors) {
    const float floor = floor_of(id, group, network);
    network.stats[id].range = network.stats[id].held_out = {};
    for (std::size_t c = 0; c < gains.size(); ++c) {
      for (Range& range : network.stats[id].channels[c]) {
        range = {std::max(range.min, floor) * gains[c], range.max * gains[c]};
        network.stats[id].range.include(range);
      }
    }
  }
}

}  // namespace

std::vector<int> gates_worth_rescaling(const Network& network, const Placement& placement,
                                       const Constraints& constraints) {
  // A rescaler costs a pass over its tensor in every run, so it must gain a bit and a half.
  constexpr double least_gain = 2.8;
  std::vector<int> gates;
  if (!constraints.per_channel_weights && !constraints.always_equalize) return gates;
  for (const EqualizationGroup& group : find_equalization_groups(network)) {
    const auto may_open = [&](int step) {
      if (!constraints.always_equalize) return placement.is_quantized(step);
      // Only beside a Mul that the target runs, and that was not denied.
      const Step& gate = network.steps[step];
      return gate.is_sigmoid() && placement.is_quantized(step) &&
             placement.is_quantized(network.readers[gate.results[0]][0]);
    };
    if (group.gates.empty() || !std::ranges::all_of(group.gates, may_open)) continue;
    const Floats gains = gains_of(group, network, constraints);
    double log_gain = 0;
    for (const float gain : gains) log_gain += std::log(gain) / std::ssize(gains);

    if (log_gain >= std::log(least_gain))
      gates.insert(gates.end(), group.gates.begin(), group.gates.end());
  }
  return gates;
}

int equalize(Network& network, const Placement& placement, const Constraints& constraints) {
  int count = 0;
  for (const EqualizationGroup& group : find_equalization_groups(network)) {
    check_interrupt();
    const auto is_quantized = [&](ValueId id) { return placement.bits[id] != float_bits; };
    if (!group.gates.empty() || std::ranges::none_of(group.tensors, is_quantized)) continue;
    // A channel that was weak in a few values may be strong in the next.
    const TensorStats& first = network.stats[group.tensors[0]];
    if (first.count < least_values_for_range * std::ssize(first.channels)) continue;
    Floats gains = gains_of(group, network, constraints);
    if (!group.rescalers.empty()) set_rescalers(group, gains, network, constraints);
    apply(group, gains, network);
    ++count;
  }
  return count;
}

Graph with_rescalers(Network& network, std::span<const int> gates) {
  Graph graph = network.current();
  const auto add = [&](Node node, TensorStats values) {
    const Type type = graph.values[node.inputs[0]].type;
    const ValueId id = graph.add_value({.name = node.name + "_output", .type = type});
    node.outputs = {id};
    graph.nodes.push_back(std::move(node));
    network.stats.resize(graph.values.size());
    network.stats[id] = std::move(values);
    return id;
  };
  for (const int gate : gates) {
    const Step& step = network.steps[gate];
    const ValueId x = step.operands[0];
    Shape shape(network.stats[x].shape.size() - 1, 1);
    shape[0] = std::ssize(network.stats[x].channels);
    const ValueId ones =
        graph.add_constant(Tensor::of(shape, Floats(shape[0], 1)), step.name + "_factors");
    const ValueId restored =
        add({.op = Op::Mul, .name = step.name + "_restore", .inputs = {x, ones}}, network.stats[x]);
    if (!step.is(Op::HardSwish)) {
      graph.nodes[step.nodes[0]].inputs[0] = restored;
      continue;
    }
    const ValueId ramp =
        add({.op = Op::HardSigmoid,
             .name = step.name + "_gate",
             .inputs = {restored},
             .attributes = {{"alpha", 1.0F / 6}, {"beta", 0.5F}}},
            {.range = {0, 1}, .shape = network.stats[x].shape, .count = network.stats[x].count});
    graph.nodes[step.nodes[0]].op = Op::Mul;
    graph.nodes[step.nodes[0]].inputs.push_back(ramp);
  }
  sort_nodes(graph);
  name_uniquely(graph);
  return graph;
}

}  // namespace skerry::quantization
