#include "quantize/refine/equalization_groups.h"

#include "core/passes/match.h"

#include <algorithm>
#include <cmath>

namespace skerry::quantization {
namespace {

class GroupFinder {
 public:
  explicit GroupFinder(const Network& network)
      : network_(network), visited_(network.stats.size()) {}

  /// The group of `start`. None if that is in an earlier group, or if scaling it would change an
  /// output.
  std::optional<EqualizationGroup> from(ValueId start) {
    if (visited_[start]) return {};
    visited_[start] = true;
    EqualizationGroup group{.tensors = {start}};
    const std::size_t channels = network_.stats[start].channels.size();
    bool is_valid = channels > 1;
    for (std::size_t next = 0; next < group.tensors.size(); ++next) {
      const ValueId id = group.tensors[next];
      const int producer = network_.producer[id];
      if (producer < 0 || network_.is_output(id) ||
          network_.stats[id].channels.size() != channels ||
          !std::isfinite(network_.stats[id].range.width())) {
        is_valid = false;
        continue;
      }
      if (is_scalable(network_.steps[producer]) && !is_clipped(network_.steps[producer])) {
        group.writers.insert(producer);
      } else {
        is_valid = follow(producer, id, group) && is_valid;
      }
      for (const int reader : network_.readers[id]) {
        if (is_scalable(network_.steps[reader])) {
          group.readers.insert(reader);
        } else if (is_rescaler(network_.steps[reader], id)) {
          group.rescalers.insert(reader);
        } else if (is_gate(network_.steps[reader], id)) {
          group.gates.insert(reader);
        } else if (!network_.steps[reader].is(Op::Shape)) {
          if (network_.steps[reader].is(Op::HardSwish)) group.gates.insert(reader);
          is_valid = follow(reader, id, group) && is_valid;
        }
      }
    }
    return is_valid ? std::optional(group) : std::nullopt;
  }

 private:
  /// Whether the step is a layer whose channels are on axis 1.
  bool is_scalable(const Step& step) const {
    if (!step.layer) return false;
    const Node& node = network_.node(step);
    return node.op == Op::Conv ||
           (node.op != Op::ConvTranspose && !node.attributes.flag("transA") &&
            network_.stats[step.operands[0]].shape.size() == 2);
  }

  /// Whether the step is the f of `id * f(id)`.
  bool is_gate(const Step& step, ValueId id) const {
    if (!step.is_sigmoid() || step.operands.empty()) return false;
    const Step* product = network_.sole_reader(step.results[0]);
    return product != nullptr && product->is(Op::Mul) &&
           std::ranges::count(product->operands, id) == 1;
  }

  bool is_rescaler(const Step& step, ValueId id) const {
    if (!step.is(Op::Mul) || step.operands.empty() || !network_.is_constant(step.operands[1]))
      return false;
    const Tensor& factors = network_.graph.values[step.operands[1]].data;
    return factors.rank() + 1 == std::ssize(network_.stats[id].shape) &&
           factors.shape()[0] == factors.size() &&
           std::ranges::count(factors.values<float>(), 1.0F) ==
               std::ssize(network_.stats[id].channels) &&
           network_.sole_reader(step.operands[1]) != nullptr;
  }

  bool is_clipped(const Step& step) const {
    return std::ranges::any_of(step.nodes,
                               [&](int node) { return network_.graph.nodes[node].op == Op::Clip; });
  }

  /// The operands whose channel scales pass through the step to its result.
  ValueIds carriers(const Step& step) const {
    if (step.operands.empty() || step.results.size() != 1 || is_clipped(step)) return {};
    const Node& node = network_.node(step);
    const Shape& in = network_.stats[step.operands[0]].shape;
    const Shape& out = network_.stats[step.results[0]].shape;
    const auto has_result_rank = [&](ValueId id) {
      return network_.stats[id].shape.size() == out.size();
    };
    if (node.op == Op::Mul) {  // By a gate, as in squeeze-and-excite
      for (const int side : {0, 1}) {
        const int gate = network_.producer[step.operands[1 - side]];
        if (gate >= 0 && network_.steps[gate].is_sigmoid() &&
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

  /// Adds the tensors that the step ties to `id`. False if the scales of `id` do not pass through
  /// it.
  bool follow(int position, ValueId id, EqualizationGroup& group) {
    const Step& step = network_.steps[position];
    ValueIds linked = carriers(step);
    if (linked.empty()) return false;
    linked.push_back(step.results[0]);
    if (std::ranges::count(linked, id) == 0) return false;
    bool is_valid = true;
    for (const ValueId other : linked) {
      if (!visited_[other]) {
        visited_[other] = true;
        group.tensors.push_back(other);
      } else if (std::ranges::count(group.tensors, other) == 0) {
        is_valid = false;
      }
    }
    return is_valid;
  }

  const Network& network_;

  std::vector<bool> visited_;
};

}  // namespace

std::vector<EqualizationGroup> find_equalization_groups(const Network& network) {
  GroupFinder finder(network);
  std::vector<EqualizationGroup> groups;
  for (const Step& step : network.steps) {
    if (!step.layer) continue;
    if (std::optional<EqualizationGroup> group = finder.from(step.results[0]))
      groups.push_back(*group);
  }
  return groups;
}

}  // namespace skerry::quantization
