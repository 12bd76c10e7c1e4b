#include "core/ops/registry.h"

#include <unordered_map>

#include "core/base/patterns.h"
#include "core/ops/lowered.h"

namespace skerry::ops {

// The build lists each function in the folders of core/ops that gives a `Table`.
#define SKERRY_TABLE(name) Table name();
#include "operator_families.inc"
#undef SKERRY_TABLE

static std::string_view family_name(std::string_view function) {
  return function.substr(0, function.rfind("_table"));
}

const std::vector<Family>& families() {
  static const std::vector<Family> all = {
#define SKERRY_TABLE(name) {family_name(#name), name()},
#include "operator_families.inc"
#undef SKERRY_TABLE
  };
  return all;
}

const Definition* find_definition(std::string_view op) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Definition*> map;
    for (const Family& family : families()) {
      for (const Definition& definition : family.table) {
        require(map.emplace(definition.name, &definition).second, "{} is defined twice",
                definition.name);
      }
    }
    return map;
  }();
  const auto found = by_name.find(op);
  return found == by_name.end() ? nullptr : found->second;
}

const Definition& definition_of(const Node& node) {
  if (node.lowered) return node.lowered->definition();
  const Definition* definition = find_definition(node.op.name());
  require(definition != nullptr, "the operator {} is not supported", node.op);
  return *definition;
}

std::shared_ptr<const Operator> make_operator(const Node& node) {
  if (node.lowered) return node.lowered;
  const Definition& definition = definition_of(node);
  const auto [least, most] = definition.inputs;
  const Index count = std::ssize(node.inputs) - node.captures;
  require(count >= least, "it has {} inputs, but needs at least {}", count, least);
  require(count <= most, "it has {} inputs, but takes at most {}", count, most);
  for (int i = 0; i < least; ++i) require(node.inputs[i] != no_value, "input {} is missing", i);
  return definition.make(node);
}

void require_operator(const std::string& op) {
  if (find_definition(op) != nullptr) return;
  Strings known;
  for (const Family& family : families()) {
    for (const Definition& definition : family.table) known.emplace_back(definition.name);
  }
  fail("there is no operator '{}'; the nearest is '{}'", op, nearest_name(op, known));
}

}  // namespace skerry::ops
