#include "core/graph/names.h"

#include "core/graph/order.h"

namespace skerry {

std::string UniqueNames::claim(const std::string& name) {
  return claimed_.insert(name).second ? name : make(name);
}

std::string UniqueNames::make(const std::string& stem) {
  std::string name = stem;
  while (reserved_.contains(name) || !claimed_.insert(name).second)
    name = format("{}_{}", stem, ++counts_[stem]);
  return name;
}

void name_uniquely(Graph& graph) {
  UniqueNames nodes;
  UniqueNames values;
  for (const Node& node : graph.nodes) nodes.reserve(node.name);
  for (const Value& value : graph.values) values.reserve(value.name);
  const std::vector<int> uses = count_uses(graph);
  std::vector<bool> named(graph.values.size());
  const auto name = [&](ValueId id, const std::string& stem) {
    if (id == no_value || named[id]) return;
    named[id] = true;
    std::string& text = graph.values[id].name;
    if (!text.empty()) {
      text = values.claim(text);
    } else if (uses[id] > 0) {
      text = values.make(stem);
    }
  };
  for (const ValueId id : graph.inputs) name(id, "input");
  for (Node& node : graph.nodes) {
    node.name = node.name.empty() ? nodes.make(node.op.text()) : nodes.claim(node.name);
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      name(node.inputs[i], format("{}_input_{}", node.name, i));
    for (const ValueId id : node.outputs) name(id, node.name + "_output");
  }
  for (const ValueId id : graph.results()) name(id, "output");
}

}  // namespace skerry
