#include "quantize/place/chains.h"

#include "core/passes/match.h"

#include <algorithm>
#include <cmath>

namespace skerry::quantization {
namespace {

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
        } else if (is_restorer(network_.steps[reader], id)) {
          chain.restorers.insert(reader);
        } else if (is_gate(network_.steps[reader], id)) {
          chain.gates.insert(reader);
        } else if (!network_.steps[reader].is(Op::Shape)) {
          if (network_.steps[reader].is(Op::HardSwish)) chain.gates.insert(reader);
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
    return node.op == Op::Conv ||
           (node.op != Op::ConvTranspose && !node.attributes.flag("transA") &&
            seen_[step.operands[0]].shape.size() == 2);
  }

  /// Whether the step is the f of `id * f(id)`.
  bool is_gate(const Step& step, ValueId id) const {
    if ((!step.is(Op::Sigmoid) && !step.is(Op::HardSigmoid)) || step.operands.empty() ||
        !network_.has_one_use(step.results[0]))
      return false;
    const Step& product = network_.steps[network_.readers[step.results[0]][0]];
    return product.is(Op::Mul) && std::ranges::count(product.operands, id) == 1;
  }

  bool is_restorer(const Step& step, ValueId id) const {
    if (!step.is(Op::Mul) || step.operands.empty() || !network_.is_constant(step.operands[1]))
      return false;
    const Tensor& factors = network_.graph.values[step.operands[1]].data;
    return factors.rank() + 1 == std::ssize(seen_[id].shape) &&
           factors.shape()[0] == factors.size() &&
           std::ranges::count(factors.values<float>(), 1.0F) == std::ssize(seen_[id].channels) &&
           network_.has_one_use(step.operands[1]);
  }

  bool is_clipped(const Step& step) const {
    return std::ranges::any_of(step.nodes,
                               [&](int node) { return network_.graph.nodes[node].op == Op::Clip; });
  }

  /// The operands whose scales the step hands on to its result.
  ValueIds carriers(const Step& step) const {
    if (step.operands.empty() || step.results.size() != 1 || is_clipped(step)) return {};
    const Node& node = network_.node(step);
    const Shape& in = seen_[step.operands[0]].shape;
    const Shape& out = seen_[step.results[0]].shape;
    const auto has_result_rank = [&](ValueId id) { return seen_[id].shape.size() == out.size(); };
    if (node.op == Op::Mul) {  // By a gate, as in squeeze-and-excite
      for (const int side : {0, 1}) {
        const int gate = network_.producer[step.operands[1 - side]];
        if (gate >= 0 && network_.steps[gate].op.ends_with("Sigmoid") &&
            step.operands[0] != step.operands[1] && has_result_rank(step.operands[side]))
          return {step.operands[side]};
      }
    }
    if (step.is(Op::HardSwish)) return step.operands;
    if (role_of(node.op).keeps_channel_scales &&
        (node.op != Op::Resize || step.kind == Kind::moves))
      return std::ranges::all_of(step.operands, has_result_rank) ? step.operands : ValueIds();
    const bool reshapes = passes::only_reshapes(node.op);
    const bool reduces_pixels =
        node.op == Op::ReduceMean && in.size() > 2 && std::ranges::count(in, in[1]) == 1;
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

}  // namespace

std::vector<Chain> find_chains(const Network& network, const Observations& seen) {
  ChainFinder finder(network, seen);
  std::vector<Chain> chains;
  for (const Step& step : network.steps) {
    if (!step.layer) continue;
    if (std::optional<Chain> chain = finder.from(step.results[0])) chains.push_back(*chain);
  }
  return chains;
}

}  // namespace skerry::quantization
