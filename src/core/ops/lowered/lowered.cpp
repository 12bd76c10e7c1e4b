#include "core/ops/lowered/lowered.h"

namespace skerry::ops {

Node lowered_node(std::shared_ptr<const Lowered> op, const Vars& inputs, std::string label) {
  require(!inputs.empty() && inputs[0], "a required input is missing");
  const std::string_view name = op->definition().name;
  Node node{.op = OpType(format("skerry.{}", name)),
            .lowered = std::move(op),
            .label = label.empty() ? std::string(name) : std::move(label)};
  for (const Var input : inputs) node.inputs.push_back(input.id);
  return node;
}

Vars named(std::initializer_list<std::pair<int, Var>> inputs) {
  Vars all;
  for (const auto& [position, input] : inputs) {
    if (position >= std::ssize(all)) all.resize(position + 1);
    all[position] = input;
  }
  return all;
}

}  // namespace skerry::ops
