#include "quantize/refine/equalize.h"

#include <algorithm>
#include <cmath>

#include "core/passes/match.h"

namespace skerry::quantization {
namespace {

struct GroupFinder {
  /// The group of `start`. None if that is in an earlier group, or if scaling it would change an
  /// output.
  std::optional<EqualizationGroup> from(ValueId start) {
    if (visited[start]) return {};
    visited[start] = true;
    EqualizationGroup group{.tensors = {start}};
    const std::size_t channels = network.stats[start].channels.size();
    bool is_valid = channels > 1;
    for (std::size_t next = 0; next < group.tensors.size(); ++next) {
      const ValueId id = group.tensors[next];
      const int producer = network.producer[id];
      if (producer < 0 || network.is_output(id) || network.stats[id].channels.size() != channels ||
          !std::isfinite(network.stats[id].range.width())) {
        is_valid = false;
        continue;
      }
      if (is_scalable(network.steps[producer]) && !is_clipped(network.steps[producer])) {
        group.writers.insert(producer);
      } else {
        is_valid = follow(producer, id, group) && is_valid;
      }
      for (const int reader : network.readers[id]) {
        const Step& step = network.steps[reader];
        if (is_scalable(step)) {
          group.readers.insert(reader);
        } else if (is_rescaler(step, id)) {
          group.rescalers.insert(reader);
        } else if (is_gate(step, id)) {
          group.gates.insert(reader);
        } else if (!step.is(Op::Shape)) {
          if (step.is(Op::HardSwish)) group.gates.insert(reader);
          is_valid = follow(reader, id, group) && is_valid;
        }
      }
    }
    return is_valid ? std::optional(group) : std::nullopt;
  }

  /// Whether the step is a layer whose channels are on axis 1.
  bool is_scalable(const Step& step) const {
    if (!step.layer) return false;
    const Node& node = network.node(step);
    return node.op == Op::Conv ||
           (node.op != Op::ConvTranspose && !node.attributes.flag("transA") &&
            network.stats[step.operands[0]].shape.size() == 2);
  }

  /// Whether the step is the f of `id * f(id)`.
  bool is_gate(const Step& step, ValueId id) const {
    if (!step.is_sigmoid() || step.operands.empty()) return false;
    const Step* product = network.sole_reader(step.results[0]);
    return product != nullptr && product->is(Op::Mul) &&
           std::ranges::count(product->operands, id) == 1;
  }

  bool is_rescaler(const Step& step, ValueId id) const {
    if (!step.is(Op::Mul) || step.operands.empty() || !network.is_constant(step.operands[1]))
      return false;
    const Tensor& factors = network.graph.values[step.operands[1]].data;
    return factors.rank() + 1 == std::ssize(network.stats[id].shape) &&
           factors.shape()[0] == factors.size() &&
           std::ranges::count(factors.values<float>(), 1.0F) ==
               std::ssize(network.stats[id].channels) &&
           network.sole_reader(step.operands[1]) != nullptr;
  }

  bool is_clipped(const Step& step) const {
    return std::ranges::any_of(step.nodes,
                               [&](int node) { return network.graph.nodes[node].op == Op::Clip; });
  }

  /// The operands whose channel scales pass through the step to its result.
  ValueIds carriers(const Step& step) const {
    if (step.operands.empty() || step.results.size() != 1 || is_clipped(step)) return {};
    const Shape& in = network.stats[step.operands[0]].shape;
    const Shape& out = network.stats[step.results[0]].shape;
    const auto has_result_rank = [&](ValueId id) {
      return network.stats[id].shape.size() == out.size();
    };
    if (step.first_op == Op::Mul) {  // By a gate, as in squeeze-and-excite
      for (const int side : {0, 1}) {
        const int gate = network.producer[step.operands[1 - side]];
        if (gate >= 0 && network.steps[gate].is_sigmoid() && step.operands[0] != step.operands[1] &&
            has_result_rank(step.operands[side]))
          return {step.operands[side]};
      }
    }
    if (step.is(Op::HardSwish)) return step.operands;
    if (role_of(step.first_op).keeps_channel_scales &&
        (step.first_op != Op::Resize || step.kind == Kind::moves))
      return std::ranges::all_of(step.operands, has_result_rank) ? step.operands : ValueIds();
    const bool reshapes = passes::only_reshapes(step.first_op);
    const bool reduces_pixels =
        step.first_op == Op::ReduceMean && in.size() > 2 && std::ranges::count(in, in[1]) == 1;
    const bool same_start = in.size() > 1 && out.size() > 1 && in[0] == out[0] && in[1] == out[1];
    return (reshapes || reduces_pixels) && same_start ? step.operands : ValueIds();
  }

  /// Adds the tensors that the step ties to `id`. False if the scales of `id` do not pass through
  /// it.
  bool follow(int position, ValueId id, EqualizationGroup& group) {
    const Step& step = network.steps[position];
    ValueIds linked = carriers(step);
    if (linked.empty()) return false;
    linked.push_back(step.results[0]);
    if (std::ranges::count(linked, id) == 0) return false;
    bool is_valid = true;
    for (const ValueId other : linked) {
      if (!visited[other]) {
        visited[other] = true;
        group.tensors.push_back(other);
      } else if (std::ranges::count(group.tensors, other) == 0) {
        is_valid = false;
      }
    }
    return is_valid;
  }

  const Network& network;
  std::vector<bool> visited = std::vector<bool>(network.stats.size());
};

}  // namespace

std::vector<EqualizationGroup> find_equalization_groups(const Network& network) {
  GroupFinder finder{network};
  std::vector<EqualizationGroup> groups;
  for (const Step& step : network.steps) {
    if (!step.layer) continue;
    if (const auto group = finder.from(step.results[0])) groups.push_back(*group);
  }
  return groups;
}

}  // namespace skerry::quantization
