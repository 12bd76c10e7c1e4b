#pragma once

#include "core/ops/table.h"

namespace skerry::ops {

struct Family {
  std::string_view name;  ///< Its file in core/ops, without the extension
  Table table;
};

const std::vector<Family>& families();

/// Null if there is no such operator.
const Definition* find_definition(std::string_view op);

/// Throws if there is no such operator.
const Definition& definition_of(const Node& node);

/// Checks the number of the node's inputs, and reads its attributes.
std::shared_ptr<const Operator> make_operator(const Node& node);

/// For a name that a user typed. Throws unless there is such an operator, and suggests the nearest.
void require_operator(const std::string& op);

}  // namespace skerry::ops
