#include "core/ops/lowered.h"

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

}  // namespace skerry::ops
