#include "targets/offload/unrounded.h"

#include <algorithm>

#include "core/base/convert.h"
#include "core/graph/bare_model.h"
#include "core/graph/order.h"
#include "core/runtime/engine.h"
#include "targets/offload/units.h"

namespace skerry::offload {
namespace {

void dequantize_constants(Graph& graph) {
  const auto is_fixed = [&](ValueId id) {
    return id == no_value || graph.values[id].role == Role::constant;
  };
  const auto gives_constant = [&](const Node& node) {
    return node.op == Op::DequantizeLinear && std::ranges::all_of(node.inputs, is_fixed);
  };
  ValueIds ids;
  for (const Node& node : graph.nodes) {
    if (gives_constant(node)) ids.push_back(node.output());
  }
  if (ids.empty()) return;
  const Tensors reals =
      Engine(bare_model(part_of(graph, {}, ids), "the model"), {.threads = 1}).run({});
  std::erase_if(graph.nodes, gives_constant);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    graph.values[ids[i]].role = Role::constant;
    graph.values[ids[i]].data = reals[i];
  }
}

/// The least and the most that a QuantizeLinear to integers keeps, if it has one constant scale.
std::optional<std::pair<double, double>> range_of(const Graph& graph, const Node& quantize) {
  const auto number = [&](int i) -> std::optional<double> {
    if (quantize.input(i) == no_value) return 0;
    const Value& value = graph.values[quantize.input(i)];
    if (value.role != Role::constant || value.data.size() != 1) return std::nullopt;
    return to_doubles(value.data)[0];
  };
  const std::optional<double> scale = number(1);
  const std::optional<double> zero = number(2);
  const DType dtype = graph.values[quantize.output()].type.dtype;
  if (!scale || !zero || !is_integer(dtype)) return std::nullopt;
  // Conversion saturates, and so gives the ends of the type.
  const auto end = [&](double far) {
    return (to_doubles(scalar_tensor(far, dtype))[0] - *zero) * *scale;
  };
  return std::minmax({end(-INFINITY), end(INFINITY)});
}

}  // namespace

Graph unrounded(Graph graph) {
  dequantize_constants(graph);
  std::map<ValueId, const Node*> roundings;
  for (Node& node : graph.nodes) {
    if (node.op == Op::QuantizeLinear) roundings[node.output()] = &node;
    if (node.op != Op::DequantizeLinear || !roundings.contains(node.input(0))) continue;
    const Node& quantize = *roundings[node.input(0)];
    const auto range = range_of(graph, quantize);
    node.op = range ? Op::Clip : Op::Identity;
    node.opset = newest_opset;
    node.attributes = {};
    node.inputs = {quantize.input(0)};
    if (!range) continue;
    const DType dtype = graph.values[quantize.input(0)].type.dtype;
    for (const double end : {range->first, range->second})
      node.inputs.push_back(graph.add_constant(scalar_tensor(end, dtype)));
  }
  prune(graph);
  return graph;
}

}  // namespace skerry::offload
