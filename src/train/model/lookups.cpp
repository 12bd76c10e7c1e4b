#include "train/model/lookups.h"

#include <algorithm>

namespace skerry::training {

ValueId find_value(const Graph& graph, std::string_view name) {
  const auto found = std::ranges::find(graph.values, name, &Value::name);
  return name.empty() || found == graph.values.end()
             ? no_value
             : static_cast<ValueId>(found - graph.values.begin());
}

bool is_float_constant(const Graph& graph, ValueId id) {
  return id != no_value && graph.values[id].role == Role::constant &&
         graph.values[id].data.dtype() == DType::f32;
}

std::vector<int> find_producers(const Graph& graph) {
  std::vector<int> producers(graph.values.size(), -1);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    for (const ValueId id : graph.nodes[i].outputs) producers[id] = i;
  }
  return producers;
}

std::vector<bool> reached_from(const Graph& graph, const ValueIds& sources) {
  std::vector<bool> reached(graph.values.size());
  for (const ValueId id : sources) reached[id] = true;
  for (const Node& node : graph.nodes) {
    if (std::ranges::none_of(node.inputs, [&](ValueId id) { return id >= 0 && reached[id]; }))
      continue;
    for (const ValueId id : node.outputs) reached[id] = true;
  }
  return reached;
}

}  // namespace skerry::training
