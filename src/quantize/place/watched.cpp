#include "quantize/place/watched.h"

#include <algorithm>
#include <set>

#include "core/graph/order.h"

namespace skerry::quantization {
namespace {

/// For each value: whether float inputs or weights have a part in it, and not only in its size.
std::vector<bool> find_affected(const Network& network) {
  std::vector<bool> affected(network.graph.values.size());
  for (const Step& step : network.steps) {
    if (step.kind == Kind::input) affected[step.results[0]] = true;
    if (step.kind == Kind::input || step.is(Op::Shape) || step.is(Op::Size)) continue;
    const bool reads = std::ranges::any_of(
        network.node(step).inputs, [&](ValueId id) { return id != no_value && affected[id]; });
    const bool embeds =
        is_table(network, step) && network.graph.values[step.operands[0]].data.rank() > 1;
    for (const ValueId id : network.graph.nodes[step.nodes.back()].outputs) {
      if (id != no_value) affected[id] = reads || embeds || multiplies(network, step);
    }
  }
  return affected;
}

Index layer_channels_behind(const Network& network, ValueId id) {
  static const std::set<std::string_view> linear = {
      "Add",        "AveragePool", "Cast", "Div", "LogSoftmax", "GlobalAveragePool",
      "ReduceMean", "Mul",         "Sub"};
  while (network.producer[id] >= 0) {
    const Step& step = network.steps[network.producer[id]];
    if (step.layer) return step.results[0] == step.sum ? step.layer->channels() : 0;
    if (step.kind != Kind::moves && step.kind != Kind::joins && !linear.contains(step.op)) break;
    const ValueIds& inputs = network.node(step).inputs;
    id = network.is_constant(inputs[0]) && inputs.size() > 1 ? inputs[1] : inputs[0];
  }
  return 0;
}

std::vector<Ints> joins_behind(const Network& network, const Observations& seen, ValueId id) {
  std::vector<Ints> joined;
  while (network.producer[id] >= 0) {
    const Step& step = network.steps[network.producer[id]];
    if (step.kind != Kind::moves && step.kind != Kind::joins) break;
    const Index rank = std::ssize(seen[id].shape);
    id = step.operands[0];
    if (step.kind == Kind::moves || rank == 0) continue;
    const Index axis = (network.node(step).attributes.integer("axis") + rank) % rank;
    Ints& sizes = joined.emplace_back();
    for (const ValueId part : step.operands)
      sizes.push_back(axis < std::ssize(seen[part].shape) ? seen[part].shape[axis] : 0);
  }
  return joined;
}

}  // namespace

std::vector<bool> find_choices(const Network& network) {
  const std::vector<bool> affected = find_affected(network);
  const std::vector<bool> before_layer = find_steps_before_layers(network);
  const std::vector<int> uses = count_uses(network.graph);
  std::vector<bool> chooses(network.steps.size());
  for (std::size_t i = 0; i < chooses.size(); ++i) {
    const Step& step = network.steps[i];
    if (step.nodes.empty() || before_layer[i] || multiplies(network, step)) continue;
    const auto leaves_floats = [&](ValueId id) {
      return id != no_value && affected[id] && uses[id] > 0 && !network.is_float(id);
    };
    const auto follows = [&](ValueId id) {
      return id != no_value && network.producer[id] >= 0 && chooses[network.producer[id]];
    };
    const Node& node = network.node(step);
    chooses[i] = std::ranges::any_of(node.outputs, leaves_floats) ||
                 std::ranges::any_of(node.inputs, follows);
  }
  return chooses;
}

std::vector<Watched> watched_values(const Network& network, const Observations& seen) {
  const std::vector<bool> chooses = find_choices(network);
  ValueIds ids = network.graph.outputs;
  for (std::size_t i = 0; i < chooses.size(); ++i) {
    if (chooses[i]) std::ranges::copy(network.node(network.steps[i]).inputs, back_inserter(ids));
  }
  std::vector<Watched> watched;
  for (const ValueId id : ids) {
    if (network.is_float(id) && network.producer[id] >= 0 && !chooses[network.producer[id]] &&
        std::ranges::count(watched, id, &Watched::id) == 0) {
      watched.push_back({id, layer_channels_behind(network, id), joins_behind(network, seen, id)});
    }
  }
  return watched;
}

}  // namespace skerry::quantization
