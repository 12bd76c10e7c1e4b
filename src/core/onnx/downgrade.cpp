#include "core/onnx/downgrade.h"

#include <algorithm>
#include <utility>

#include "core/base/dtype.h"
#include "core/graph/names.h"
#include "core/onnx/opsets.h"

namespace skerry::onnx {
namespace {

/// Infers only what the older forms need: the element types, and no shape.
class TypingBuilder final : public Builder {
 public:
  using Builder::add;
  using Builder::Builder;

  Vars add(Node node, int outputs) override {
    const DType dtype = node.op == Op::Cast    ? dtype_from_onnx(node.attributes.integer("to"))
                        : node.op == Op::Shape ? DType::i64
                                               : var(node.input(0)).type().dtype;
    const Vars results = Builder::add(std::move(node), outputs);
    graph().values[results[0].id].type.dtype = dtype;
    return results;
  }
};

/// Appends the node to `graph` in the oldest form that there is, and gives what it appended.
std::span<Node> append_oldest(Graph& graph, Node node) {
  const std::size_t first = graph.nodes.size();
  drop_default_attributes(graph, node);
  TypingBuilder builder(graph);
  if (opset_as_it_stands(graph, node) > lowest_written_opset && older_form(builder, node)) {
    graph.nodes.back().outputs = node.outputs;
  } else {
    graph.nodes.push_back(std::move(node));
  }
  return std::span(graph.nodes).subspan(first);
}

/// Leaves out the subgraphs.
int lowest_opset_alone(const Graph& graph, Node node) {
  if (opset_as_it_stands(graph, node) == lowest_written_opset) return lowest_written_opset;
  Graph alone;
  for (ValueIds* ids : {&node.inputs, &node.outputs}) {
    for (ValueId& id : *ids) id = id == no_value ? id : alone.add_value(graph.values[id]);
  }
  int opset = lowest_written_opset;
  for (const Node& part : append_oldest(alone, std::move(node)))
    opset = std::max(opset, opset_as_it_stands(alone, part));
  return opset;
}

/// Gives the names that it made up.
Strings name_parts(std::span<Node> parts, const Node& whole, UniqueNames& names) {
  const auto marked = std::ranges::find_if(
      parts, [](const Node& part) { return part.attributes.has(keeps_name_mark); });
  const Node* namesake = marked == parts.end() ? &parts.back() : &*marked;
  Strings made;
  for (Node& part : parts) {
    part.attributes.erase(keeps_name_mark);
    part.scopes = whole.scopes;
    const bool inherits = &part == namesake || whole.name.empty();
    part.name =
        inherits ? whole.name : made.emplace_back(names.make(whole.name + "_" + part.op.text()));
  }
  return made;
}

/// The oldest form of a reduction has its axes as an attribute, which opset 18 no longer takes.
void restore_axes(Graph& graph, Node& reduction) {
  const Ints axes = reduction.attributes.ints("axes");
  reduction.attributes.erase("axes");
  reduction.inputs.push_back(graph.add_constant(Tensor::of({std::ssize(axes)}, axes)));
}

}  // namespace

int lowest_opset(const Graph& graph, const Node& node) {
  require(!node.lowered, "{} is not an operator of ONNX", describe(node));
  require(
      node.opset >= newest_form_since(node.op),
      "{} has the form of opset {}, which Skerry cannot bring up to date; export the model with "
      "opset {} or later",
      describe(node), node.opset, newest_form_since(node.op));
  int opset = lowest_opset_alone(graph, node);
  for (const Attribute& attribute : node.attributes) {
    if (const auto* body = std::get_if<Subgraph>(&attribute.value))
      opset = std::max(opset, lowest_opset(**body));
  }
  return opset;
}

int lowest_opset(const Graph& graph) {
  int opset = lowest_written_opset;
  for (const Node& node : graph.nodes) opset = std::max(opset, lowest_opset(graph, node));
  return opset;
}

DecomposedNodes downgrade_to_opset(Graph& graph, int opset) {
  UniqueNames names;
  for (const Node& node : graph.nodes) names.reserve(node.name);
  DecomposedNodes decomposed;
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (opset_as_it_stands(graph, node) <= opset) {
      graph.nodes.push_back(std::move(node));
    } else if (Strings made = name_parts(append_oldest(graph, node), node, names); !made.empty()) {
      decomposed[node.name] = std::move(made);
    }
  }
  if (opset < 18) return decomposed;
  for (Node& node : graph.nodes) {
    if (newest_form_since(node.op) == 18 && node.attributes.has("axes")) restore_axes(graph, node);
    if (node.op == Op::Split && node.input(1) == no_value)
      node.attributes.set({"num_outputs", static_cast<Index>(node.outputs.size())});
  }
  return decomposed;
}

}  // namespace skerry::onnx
