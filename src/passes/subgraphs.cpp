#include "passes/subgraphs.h"

#include <algorithm>

namespace skerry::passes {

bool has_subgraphs(const Node& node) {
  return std::ranges::any_of(node.attributes, [](const Attribute& attribute) {
    return std::holds_alternative<Subgraph>(attribute.value);
  });
}

Vars inline_known_branch(Rewriter& r, const Node& node) {
  const Tensor* condition = node.op == "If" ? r.in(node, 0).constant() : nullptr;
  if (condition == nullptr || condition->size() != 1) return {};
  const Graph& branch =
      node.attributes.graph(condition->values<bool>()[0] ? "then_branch" : "else_branch");
  require(std::ssize(branch.inputs) == node.captures, "a branch may not have inputs");

  ValueIds ours(branch.values.size(), no_value);
  for (int i = 0; i < node.captures; ++i) ours[branch.inputs[i]] = node.inputs[1 + i];
  const auto adopt = [&](ValueId& id) {
    if (id == no_value) return;
    if (ours[id] == no_value) ours[id] = r.graph().add_value(branch.values[id]);
    id = ours[id];
  };
  for (const Node& theirs : branch.nodes) {
    if (theirs.outputs.empty()) continue;
    Node copy = theirs;
    std::ranges::for_each(copy.inputs, adopt);
    const Vars outputs = r.add(std::move(copy), static_cast<int>(theirs.outputs.size()));
    for (std::size_t i = 0; i < outputs.size(); ++i) ours[theirs.outputs[i]] = outputs[i].id;
  }
  Vars outputs;
  for (ValueId id : branch.outputs) {
    adopt(id);
    outputs.push_back(r.var(id));
  }
  return outputs;
}

void compile_subgraphs(Rewriter& r, Node& node, std::span<const Type> own_inputs) {
  if (!has_subgraphs(node)) return;
  const Settings settings{r.settings().host, r.settings().optimize, /*always_runs=*/false};
  const std::span captures = std::span(node.inputs).last(node.captures);
  const auto is_constant = [&](ValueId id) { return r.var(id).is_constant(); };

  Attributes compiled = node.attributes;
  for (const Attribute& attribute : node.attributes) {
    const auto* original = std::get_if<Subgraph>(&attribute.value);
    if (original == nullptr) continue;
    const auto graph = std::make_shared<Graph>(**original);
    require(graph->inputs.size() == own_inputs.size() + captures.size(),
            "its subgraph '{}' has {} inputs, but should have {}", attribute.name,
            graph->inputs.size() - captures.size(), own_inputs.size());
    for (std::size_t i = 0; i < graph->inputs.size(); ++i) {
      Value& input = graph->values[graph->inputs[i]];
      if (i < own_inputs.size()) {
        input.type = own_inputs[i];
      } else if (const Var outer = r.var(captures[i - own_inputs.size()]); outer.is_constant()) {
        input = r.graph().values[outer.id];
      } else {
        input.type = outer.type();
      }
    }
    std::erase_if(graph->inputs, [&](ValueId id) { return graph->values[id].role != Role::input; });
    compile(*graph, settings);
    compiled.set({attribute.name, Subgraph(graph)});
  }
  node.attributes = std::move(compiled);
  const auto moved = std::ranges::remove_if(captures, is_constant).size();
  node.inputs.resize(node.inputs.size() - moved);
  node.captures -= static_cast<int>(moved);
}

}  // namespace skerry::passes
