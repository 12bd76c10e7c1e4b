// Walks the graph, and lowers its inputs, its nodes and its outputs.

#include <algorithm>

#include "core/base/interrupt.h"
#include "core/ops/nn/convolution.h"
#include "core/passes/match.h"
#include "core/passes/subgraphs.h"
#include "targets/cortex_m/compiler/lower/lowering.h"

namespace skerry::cortex_m {
namespace {

/// Folds a node that only quantizes or reorders an input into the input's port, so that the caller
/// does that work while it writes the input. Returns false for any other node.
bool fold_into_port(Lowering& l, const Node& node, Port& port) {
  const bool is_in_order = port.strides == strides_of(port.shape);
  if (passes::only_reshapes(node.op)) {
    if (is_in_order) port.strides = strides_of(port.shape = l.shape(node.output()));
    return true;
  }
  if (node.op == Op::Transpose && port.shape == l.shape(node.input(0))) {
    const Ints perm = node.attributes.ints("perm");
    const Shape strides = port.strides;
    for (std::size_t i = 0; i < strides.size(); ++i)
      port.strides[i] = strides[perm.empty() ? strides.size() - 1 - i : perm[i]];
    port.shape = l.shape(node.output());
    return true;
  }
  const auto quant = port.quant.dtype == DType::f32 ? storage_after(l, node) : std::nullopt;
  if (quant) port.quant = *quant;
  const bool stays_float =
      node.op == Op::Cast && port.quant.dtype == DType::f32 && l.dtype(node.output()) == DType::f32;
  return quant || stays_float || (ops::as<ops::Lookup>(node) != nullptr && keeps_bytes(l, node));
}

void add_input(Lowering& l, ValueId id, const std::string& name) {
  const Shape shape = l.shape(id);
  Port port = {name, l.dtype(id), shape, storage_of(l.dtype(id)), shape, strides_of(shape)};
  while (const Node* node = l.sole_reader(id)) {
    if (node->input(0) != id || !l.graph.values[node->output()].type.concrete() ||
        !fold_into_port(l, *node, port)) {
      break;
    }
    l.absorb(*node);
    id = node->output();
  }
  l.define(id, l.fresh(storage_of(l.dtype(id)), l.shape(id)));
  l.schedule.inputs.push_back({std::move(port), l.view(id).buffer});
}

void add_output(Lowering& l, ValueId id, const std::string& name) {
  const BufferView x = l.in_arena(l.view(id).memory_order() ? l.view(id) : l.dense(id));
  const BufferView y = x.as(l.shape(id)).value_or(x);
  Port port = {name, l.dtype(id), l.shape(id), y.quant, {}, {}, y.offset};
  const Ints order = *y.memory_order();
  for (const Index axis : order) {
    port.shape.push_back(y.shape[axis]);
    port.strides.push_back(strides_of(y.shape)[axis]);
  }
  l.schedule.outputs.push_back({std::move(port), y.buffer});
}

/// Returns false if an input is missing because the node that computes it was refused.
bool has_inputs(Lowering& l, const Node& node) {
  return std::ranges::all_of(node.inputs, [&](ValueId id) {
    return id == no_value || l.has_view(id) || l.constant(id) != nullptr ||
           ops::keeps_integers(l.producer(id));
  });
}

void lower_node(Lowering& l, const Node& node) {
  require(!passes::has_subgraphs(node),
          "the target has no branches or loops that depend on the data");
  require(!node.deferred, "its shapes depend on the data, but the target's are fixed");
  require(lower_layer(l, node) || lower_reduction(l, node) || lower_movement(l, node) ||
              lower_elementwise(l, node),
          "the target has no kernel for it");
}

/// Gives a refused node's output a placeholder, so that later nodes can still be checked.
void add_placeholder(Lowering& l, ValueId id) {
  try {
    l.define(id, l.fresh(storage_of(l.dtype(id)), l.shape(id)));
  } catch (const Error&) {
    return;
  }
}

}  // namespace

StepSchedule lower(Graph& graph, const ModelInfo& info, const Backend& host,
                   std::vector<UnsupportedNode>& refusals) {
  Lowering l(graph, host);
  const auto attempt = [&](const std::string& name, const std::string& op, const auto& work) {
    try {
      work();
      return true;
    } catch (const Error& error) {
      refusals.push_back({name, op, error.what()});
      return false;
    }
  };
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    const std::string& name = info.inputs[i].name;
    attempt(name, "input", [&] { add_input(l, graph.inputs[i], name); });
  }
  for (const Node& node : graph.nodes) {
    check_interrupt();
    if (!l.start(node) || ops::keeps_integers(&node) || !has_inputs(l, node)) continue;
    const std::string op =
        node.lowered ? node.label : node.attributes.text("label", node.op.name());
    if (attempt(node.name, ops::as<ops::OverlapAdd>(node) ? "ConvTranspose" : op,
                [&] { lower_node(l, node); }))
      continue;
    for (const ValueId id : node.outputs) add_placeholder(l, id);
  }
  for (std::size_t i = 0; i < graph.outputs.size() && refusals.empty(); ++i) {
    const std::string& name = info.outputs[i].name;
    attempt(name, "output", [&] { add_output(l, graph.outputs[i], name); });
  }
  return std::move(l.schedule);
}

}  // namespace skerry::cortex_m
