// Makes the branches and bodies of a node portable, with what is known of their inputs where the
// node stands. The trap is a branch that fixed shapes make sure to fail, which must still load.

#include <algorithm>
#include <utility>

#include "core/passes/portable/portable.h"

namespace skerry::passes {
namespace {

/// A copy of a subgraph, with what is known of its inputs where it stands.
Graph with_input_types(Rewriter& r, const Node& node, const std::string& attribute,
                       const Node* compiled) {
  const std::span captures = std::span(node.inputs).last(node.captures);
  Graph graph = node.attributes.graph(attribute);
  const std::size_t own = graph.inputs.size() - captures.size();
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    Type& type = graph.values[graph.inputs[i]].type;
    if (i >= own) {
      const Var outer = r.var(captures[i - own]);
      type = outer.is_constant() ? ops::tracked_type_of(*outer.constant()) : outer.type();
    } else if (compiled != nullptr) {
      const Graph& twin = compiled->attributes.graph(attribute);
      type = twin.values[twin.inputs[i]].type;
    } else if (node.op != Op::Loop || i >= 2) {
      type.dims.reset();  // What a body declares of its carried values need not hold.
    }
  }
  return graph;
}

/// Gives the branch one more input, the condition of its If, and makes the shapes of the other
/// inputs depend on that, so that no engine knows them before the branch runs.
Graph with_hidden_shapes(Graph branch, const Type& condition_type) {
  std::vector<Node> nodes = std::exchange(branch.nodes, {});
  const ValueIds captured = branch.inputs;
  Builder builder(branch);
  const Var condition = reshape(builder.input({}, condition_type), {1});
  for (const ValueId id : captured) {
    const Type type = branch.values[id].type;
    if (!type.concrete() || type.rank() < 1 || type.dtype == DType::sequence || type.elements)
      continue;
    const Var shape = builder.ints(to_shape(*type.dims));
    const Var hidden =
        call(Op::Reshape, {builder.var(id), call(Op::Where, {condition, shape, shape})});
    for (Node& node : nodes) std::ranges::replace(node.inputs, id, hidden.id);
  }
  std::ranges::move(nodes, std::back_inserter(branch.nodes));
  return branch;
}

/// The portable form of a branch, or nothing if it is sure to fail when it runs.
std::optional<Graph> portable_unless_failing(Graph branch, PassOptions options) {
  options.always_runs = true;
  try {
    make_portable(branch, options);
    return branch;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

void make_subgraphs_portable(Rewriter& r, Node& node, const Node* compiled) {
  const PassOptions& outer = r.options();
  const PassOptions options = {
      .host = outer.host, .optimize = outer.optimize, .always_runs = false, .opset = outer.opset};
  std::map<std::string, Graph> graphs;
  std::size_t most_inputs = 0;
  for (const Attribute& attribute : node.attributes) {
    if (!std::holds_alternative<Subgraph>(attribute.value)) continue;
    Graph graph = with_input_types(r, node, attribute.name, compiled);
    // Once a model's shapes are fixed, a branch that is meant for others may be sure to fail.
    // Skerry reports that only if the branch is taken, but ONNX Runtime refuses the whole model.
    std::optional<Graph> sound;
    if (node.op == Op::If) {
      sound = portable_unless_failing(graph, options);
      if (!sound)
        sound = portable_unless_failing(with_hidden_shapes(graph, r.in(node, 0).type()), options);
    }
    if (!sound) make_portable(graph, options);
    const Graph& done = graphs[attribute.name] = std::move(sound ? *sound : graph);
    most_inputs = std::max(most_inputs, done.inputs.size());
  }
  const bool captures_condition = node.op == Op::If && std::cmp_greater(most_inputs, node.captures);
  if (captures_condition) {
    node.inputs.push_back(node.input(0));
    ++node.captures;
  }
  for (auto& [name, graph] : graphs) {
    if (captures_condition && graph.inputs.size() < most_inputs)
      graph.add_input({}, r.in(node, 0).type());
    node.attributes.set({name, Subgraph(std::make_shared<Graph>(std::move(graph)))});
  }
}

}  // namespace skerry::passes
