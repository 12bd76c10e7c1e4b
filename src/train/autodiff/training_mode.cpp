#include <algorithm>
#include <set>

#include "core/base/convert.h"
#include "train/autodiff/autodiff.h"
#include "train/model/bodies.h"

namespace skerry::training {
namespace {

void make_state(Value& value) {
  require(value.role == Role::state || value.role == Role::constant,
          "'{}' is computed, and so cannot be trained", value.name);
  require(value.data.dtype() == DType::f32, "'{}' is {}, but only float32 can be trained",
          value.name, value.data.dtype());
  if (value.role == Role::constant) value.data = value.data.clone();
  value.borrowed = false;
  value.role = Role::state;
}

void update_statistics(Graph& graph, Node& node) {
  use_batch_statistics(node);
  for (const int i : {3, 4}) {
    // Exporters merge equal constants, but each layer needs its own.
    const auto is_shared = [&](const Node& other) {
      return std::ranges::count(other.inputs, node.inputs[i]) > (&other == &node ? 1 : 0);
    };
    if (std::ranges::any_of(graph.nodes, is_shared)) {
      const Value& old = graph.values[node.inputs[i]];
      node.inputs[i] =
          graph.add_constant(old.data.clone(), format("{}_{}", old.name, graph.values.size()));
    }
    make_state(graph.values[node.inputs[i]]);
    node.outputs.push_back(graph.add_value({}));
    graph.updates.push_back({node.inputs[i], node.outputs.back()});
  }
}

void start_dropping(Graph& graph, Node& node) {
  edit_bodies(node, [](Graph& body) {
    for (Node& inner : body.nodes) start_dropping(body, inner);
  });
  if (node.op != Op::Dropout) return;
  if (node.opset < 12) {
    const Tensor ratio = scalar_tensor(node.attributes.real("ratio", 0.5F), DType::f32);
    node.inputs = {node.input(0), graph.add_constant(ratio)};
    node.attributes = {};
    node.opset = 12;
  }
  node.inputs.resize(3, no_value);
  node.inputs[2] = graph.add_constant(scalar_tensor(1, DType::boolean));
}

}  // namespace

void use_batch_statistics(Node& node) {
  // PyTorch keeps the unbiased variance, which ONNX's own training mode does not.
  node.op = Op::BatchNormInternal;
  node.attributes.set({"unbiased", 1});
  node.outputs.resize(1);
}

void enter_training_mode(Graph& graph, const Strings& parameters, const Strings& statistics) {
  std::set<std::string> missing(parameters.begin(), parameters.end());
  for (Value& value : graph.values) {
    if (missing.erase(value.name) > 0) make_state(value);
  }
  if (!missing.empty()) fail("the model has no weight named '{}'", *missing.begin());

  const auto has_role = [&](ValueId id, Role role) {
    return id != no_value && graph.values[id].role == role;
  };
  const auto is_listed = [&](const Value& value) {
    return value.role == Role::constant && std::ranges::count(statistics, value.name) > 0;
  };
  for (Node& node : graph.nodes) {
    start_dropping(graph, node);
    if (node.op == Op::BatchNormalization && has_role(node.input(3), Role::constant) &&
        has_role(node.input(4), Role::constant) &&
        (has_role(node.input(1), Role::state) || has_role(node.input(2), Role::state) ||
         is_listed(graph.values[node.input(3)]))) {
      update_statistics(graph, node);
    }
  }
  // The rest are read in subgraphs, and get their updates when those are inlined.
  for (Value& value : graph.values) {
    if (is_listed(value)) make_state(value);
  }
}

}  // namespace skerry::training
