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

}  // namespace

Graph unrounded(Graph graph) {
  dequantize_constants(graph);
  std::map<ValueId, const Node*> roundings;
  for (Node& node : graph.nodes) {
    if (node.op == Op::QuantizeLinear) roundings[node.output()] = &node;
    if (node.op != Op::DequantizeLinear || !roundings.contains(node.input(0))) continue;
    const Node& quantize = *roundings[node.input(0)];
    const std::optional<QuantParams> quant = passes::quant_params_of(graph, quantize);
    const bool clips = quant && quant->is_per_tensor() && is_integer(quant->dtype);
    node.op = clips ? Op::Clip : Op::Identity;
    node.opset = newest_opset;
    node.attributes = {};
    node.inputs = {quantize.input(0)};
    if (!clips) continue;
    const DType dtype = graph.values[quantize.input(0)].type.dtype;
    const auto [low, high] = quant->real_range();
    for (const double end : {low, high})
      node.inputs.push_back(graph.add_constant(scalar_tensor(end, dtype)));
  }
  prune(graph);
  return graph;
}

}  // namespace skerry::offload
