#include "train/model/bodies.h"

#include <algorithm>
#include <utility>

#include "core/graph/names.h"
#include "core/graph/order.h"
#include "core/graph/wiring.h"
#include "core/ops/control/body.h"
#include "core/passes/subgraphs.h"
#include "train/model/constant_hints.h"
#include "train/model/graph_queries.h"

namespace skerry::training {
namespace {

/// Gives each reader of a captured uniform row a copy of its own, as `separate_weights` does
/// outside subgraphs.
void copy_captured_rows(Graph& body, const Graph& outer, std::span<const ValueId> captures) {
  for (std::size_t i = 0; i < captures.size(); ++i) {
    const Value& value = outer.values[captures[i]];
    if (!is_float_constant(outer, captures[i]) || !is_uniform_row(value.data)) continue;
    const ValueId captured = std::span(body.inputs).last(captures.size())[i];
    bool is_taken = false;
    for (Node& node : body.nodes) {
      for (ValueId& id : node.inputs) {
        if (id == captured && std::exchange(is_taken, true)) id = body.add_value(value);
      }
    }
  }
}

void lift_from_bodies(Graph& graph) {
  for (Node& node : graph.nodes) {
    ValueIds lifted;
    std::vector<Graph*> earlier;
    edit_bodies(node, [&](Graph& body) {
      prune(body);
      copy_captured_rows(body, graph, std::span(node.inputs).last(node.captures));
      lift_from_bodies(body);
      // All subgraphs of a node take the same captures.
      for (const ValueId id : lifted) body.add_input(graph.values[id].name, {});
      for (ValueId id = 0; id < std::ssize(body.values); ++id) {
        Value& value = body.values[id];
        if (value.role != Role::constant || !is_float(value.data.dtype()) || value.data.rank() == 0)
          continue;
        value.owned_data();
        lifted.push_back(graph.add_value(value));
        value = {value.name, Role::input};
        body.inputs.push_back(id);
        for (Graph* other : earlier) other->add_input(value.name, {});
      }
      earlier.push_back(&body);
    });
    node.inputs.insert(node.inputs.end(), lifted.begin(), lifted.end());
    node.captures += static_cast<int>(lifted.size());
  }
}

/// Whether output `output` of a body is its input `input`, unchanged.
bool is_passed_through(const Graph& body, std::size_t input, std::size_t output) {
  const Wiring wiring(body);
  ValueId id = output < body.outputs.size() ? body.outputs[output] : no_value;
  while (wiring.producer(id) != nullptr && wiring.producer(id)->op == Op::Identity)
    id = wiring.producer(id)->input(0);
  return id == body.inputs[input];
}

class OutlineBuilder {
 public:
  explicit OutlineBuilder(const Graph& graph) : result_{graph} {
    for (Node& node : std::exchange(result_.graph.nodes, {})) add(std::move(node), -1);
  }

  Outline finish() { return std::move(result_); }

 private:
  void keep(Node node, int parent) {
    result_.graph.nodes.push_back(std::move(node));
    result_.parents.push_back(parent);
  }

  ValueId made_by(const OpType& op, ValueId input, int parent) {
    const ValueId id = result_.graph.add_value({});
    keep({op, {}, newest_opset, {input}, {id}}, parent);
    return id;
  }

  /// The value that stands for input `i` of a body, which is no capture.
  ValueId argument(const Node& node, const Graph& body, int i, int parent) {
    if (node.op == Op::Loop && i < 2) return result_.graph.add_value({});
    const int own = ops::own_inputs(node);
    const int at = i + (node.op == Op::Scan && node.opset < 9 ? 1 : 0);
    const ValueId given = at < own ? node.inputs[at] : no_value;
    const Index scanned = node.op == Op::Loop ? 0 : node.attributes.integer("num_scan_inputs", own);
    if (at >= own - scanned) return made_by(step_op, given, parent);
    const bool stays = is_passed_through(body, i, node.op == Op::Loop ? i - 1 : i);
    return stays ? given : made_by(carry_op, given, parent);
  }

  void add(Node node, int parent) {
    if (!passes::has_subgraphs(node)) return keep(std::move(node), parent);
    const int self = static_cast<int>(result_.parents.size());
    keep({.op = node.op, .name = node.name, .scopes = node.scopes}, parent);
    std::vector<ValueIds> results(node.outputs.size());
    for (const Attribute& attribute : node.attributes) {
      const auto* body = std::get_if<Subgraph>(&attribute.value);
      if (body == nullptr) continue;
      ValueIds arguments;
      for (int i = 0; i < std::ssize((*body)->inputs) - node.captures; ++i)
        arguments.push_back(argument(node, **body, i, self));
      const ValueIds outputs = copy_body(result_.graph, node, **body, arguments,
                                         [&](Node inner) { add(std::move(inner), self); });
      for (std::size_t i = 0, at = node.op == Op::Loop ? 1 : 0;
           i < results.size() && at < outputs.size(); ++i, ++at)
        results[i].push_back(outputs[at]);
    }
    for (std::size_t i = 0; i < results.size(); ++i)
      keep({join_op, {}, newest_opset, results[i], {node.outputs[i]}}, self);
  }

  Outline result_;
};

}  // namespace

void edit_bodies(Node& node, FunctionRef<void(Graph&)> edit) {
  if (!passes::has_subgraphs(node)) return;
  for (const Attribute& attribute : Attributes(node.attributes)) {
    const auto* original = std::get_if<Subgraph>(&attribute.value);
    if (original == nullptr) continue;
    const auto body = std::make_shared<Graph>(**original);
    edit(*body);
    node.attributes.set({attribute.name, Subgraph(body)});
  }
}

ValueIds copy_body(Graph& graph, const Node& node, const Graph& body, ValueIds arguments,
                   FunctionRef<void(Node)> add) {
  arguments.insert(arguments.end(), node.inputs.end() - node.captures, node.inputs.end());
  require(arguments.size() == body.inputs.size(), "a subgraph of {} has {} inputs, not {}",
          describe(node), body.inputs.size() - node.captures, arguments.size() - node.captures);
  ValueIds ours(body.values.size(), no_value);
  for (std::size_t i = 0; i < arguments.size(); ++i) ours[body.inputs[i]] = arguments[i];
  const auto adopt = [&](ValueId& id) {
    if (id == no_value) return;
    if (ours[id] == no_value) ours[id] = graph.add_value(body.values[id]);
    id = ours[id];
  };
  for (Node copy : body.nodes) {
    std::ranges::for_each(copy.inputs, adopt);
    std::ranges::for_each(copy.outputs, adopt);
    add(std::move(copy));
  }
  ValueIds outputs = body.outputs;
  std::ranges::for_each(outputs, adopt);
  return outputs;
}

void lift_constants(Graph& graph) {
  UniqueNames names;
  for (const Value& value : graph.values) names.claim(value.name);
  const std::size_t own = graph.values.size();
  lift_from_bodies(graph);
  for (std::size_t id = own; id < graph.values.size(); ++id)
    graph.values[id].name = names.claim(graph.values[id].name);
}

Outline outline_of(const Graph& graph) { return OutlineBuilder(graph).finish(); }

}  // namespace skerry::training
