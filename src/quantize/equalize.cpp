#include "quantize/equalize.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/interrupt.h"

namespace skerry::quantization {
namespace {

/// Tensors whose channels can only be scaled together, and the layers around them.
struct Chain {
  ValueIds tensors;
  std::set<int> writers;
  std::set<int> readers;
};

class ChainFinder {
 public:
  ChainFinder(const Network& network, const Observations& seen)
      : network_(network), seen_(seen), visited_(seen.size()) {}

  /// Nothing if `start` was in an earlier chain, or if something would notice the scales.
  std::optional<Chain> from(ValueId start) {
    if (visited_[start]) return {};
    visited_[start] = true;
    Chain chain{.tensors = {start}};
    const std::size_t channels = seen_[start].channels.size();
    bool sound = channels > 1;
    for (std::size_t next = 0; next < chain.tensors.size(); ++next) {
      const ValueId id = chain.tensors[next];
      const int producer = network_.producer[id];
      if (producer < 0 || network_.is_output(id) || seen_[id].channels.size() != channels ||
          !std::isfinite(seen_[id].range.width())) {
        sound = false;
        continue;
      }
      if (is_scalable(network_.steps[producer]) && !is_clipped(network_.steps[producer])) {
        chain.writers.insert(producer);
      } else {
        sound = follow(producer, id, chain) && sound;
      }
      for (const int reader : network_.readers[id]) {
        if (is_scalable(network_.steps[reader])) {
          chain.readers.insert(reader);
        } else if (network_.steps[reader].op != "Shape") {
          sound = follow(reader, id, chain) && sound;
        }
      }
    }
    return sound ? std::optional(chain) : std::nullopt;
  }

 private:
  /// Whether the step is a layer whose channels are on axis 1.
  bool is_scalable(const Step& step) const {
    if (!step.layer) return false;
    const Node& node = network_.node(step);
    return node.op == "Conv" || (node.op != "ConvTranspose" && !node.attributes.flag("transA") &&
                                 seen_[step.operands[0]].shape.size() == 2);
  }

  bool is_clipped(const Step& step) const {
    return std::ranges::any_of(step.nodes,
                               [&](int node) { return network_.graph.nodes[node].op == "Clip"; });
  }

  /// The operands whose scales the step hands on to its result.
  ValueIds carriers(const Step& step) const {
    if (step.operands.empty() || step.results.size() != 1 || is_clipped(step)) return {};
    const Node& node = network_.node(step);
    const Shape& in = seen_[step.operands[0]].shape;
    const Shape& out = seen_[step.results[0]].shape;
    const auto has_result_rank = [&](ValueId id) { return seen_[id].shape.size() == out.size(); };
    if (node.op == "Mul") {  // By a gate, as in squeeze-and-excite
      for (const int side : {0, 1}) {
        const int gate = network_.producer[step.operands[1 - side]];
        if (gate >= 0 && network_.steps[gate].op.ends_with("Sigmoid") &&
            step.operands[0] != step.operands[1] && has_result_rank(step.operands[side]))
          return {step.operands[side]};
      }
    }
    if (role_of(node.op).keeps_channel_scales && (node.op != "Resize" || step.kind == Kind::moves))
      return std::ranges::all_of(step.operands, has_result_rank) ? step.operands : ValueIds();
    const bool reshapes = node.op == "Flatten" || node.op == "Reshape" || node.op == "Squeeze" ||
                          node.op == "Unsqueeze";
    const bool reduces_pixels =
        node.op == "ReduceMean" && in.size() > 2 && std::ranges::count(in, in[1]) == 1;
    const bool same_start = in.size() > 1 && out.size() > 1 && in[0] == out[0] && in[1] == out[1];
    return (reshapes || reduces_pixels) && same_start ? step.operands : ValueIds();
  }

  /// Adds what the step links `id` to. False if it does not hand on that one's scales.
  bool follow(int position, ValueId id, Chain& chain) {
    const Step& step = network_.steps[position];
    ValueIds linked = carriers(step);
    if (linked.empty()) return false;
    linked.push_back(step.results[0]);
    if (std::ranges::count(linked, id) == 0) return false;
    bool sound = true;
    for (const ValueId other : linked) {
      if (!visited_[other]) {
        visited_[other] = true;
        chain.tensors.push_back(other);
      } else if (std::ranges::count(chain.tensors, other) == 0) {
        sound = false;
      }
    }
    return sound;
  }

  const Network& network_;
  const Observations& seen_;
  std::vector<bool> visited_;
};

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

/// For each channel, the largest part that it uses of the range of any tensor of the chain.
Floats parts_used(const Chain& chain, const Observations& seen) {
  Floats parts(seen[chain.tensors[0]].channels.size());
  for (const ValueId id : chain.tensors) {
    const Range whole = seen[id].range;
    for (std::size_t c = 0; c < parts.size(); ++c) {
      const Range range = seen[id].channels[c];
      if (range.max > 0) parts[c] = std::max(parts[c], range.max / whole.max);
      if (range.min < 0) parts[c] = std::max(parts[c], range.min / whole.min);
    }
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
  Floats gains = parts_used(chain, seen);
  if (!constraints.per_channel_weights) {
    const Floats written = weight_parts(network, chain.writers, gains.size(), true);
    const Floats read = weight_parts(network, chain.readers, gains.size(), false);
    for (std::size_t c = 0; c < gains.size(); ++c)
      gains[c] = std::sqrt(read[c] / std::max(written[c], gains[c]));
    return gains;
  }
  // Only part of the way: one channel's extremes are less certain than a whole tensor's, and what
  // the activations gain, the readers' weights lose.
  Index values = 0;
  for (const ValueId id : chain.tensors) values = std::max(values, seen[id].count);
  const bool are_few = values < 1000 * std::ssize(gains);
  const float strength = are_few ? 0.5F : 0.75F;
  const float floor = 0.03F;
  for (float& gain : gains) gain = std::pow((gain + floor) / (1 + floor), -strength);
  return gains;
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
    seen[id].range = {};
    for (std::size_t c = 0; c < gains.size(); ++c) {
      Range& range = seen[id].channels[c];
      range = {range.min * gains[c], range.max * gains[c]};
      seen[id].range.include(range);
    }
  }
}

}  // namespace

int equalize(Network& network, Observations& seen, const Placement& placement,
             const Constraints& constraints) {
  ChainFinder finder(network, seen);
  int count = 0;
  for (const Step& step : network.steps) {
    if (!step.layer) continue;
    check_interrupt();
    const std::optional<Chain> chain = finder.from(step.results[0]);
    const auto is_quantized = [&](ValueId id) { return placement.bits[id] != float_bits; };
    if (!chain || std::ranges::none_of(chain->tensors, is_quantized)) continue;
    apply(*chain, gains_of(*chain, network, seen, constraints), network, seen);
    ++count;
  }
  return count;
}

}  // namespace skerry::quantization
