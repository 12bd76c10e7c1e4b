#pragma once

#include "core/ops/table.h"

namespace skerry {

/// A compiled graph, with what every plan for it needs.
struct Code {
  struct Instruction {
    const Node& node;
    const ops::Definition& definition;
    std::shared_ptr<const ops::Operator> op;  ///< Null if the node is deferred

    /// Whether a plan can hold it. Others run by themselves, between segments.
    bool is_plannable() const { return op && definition.form == ops::Form::primitive; }
  };

  explicit Code(Subgraph compiled);

  int size() const { return static_cast<int>(instructions.size()); }

  Subgraph graph;
  std::vector<Instruction> instructions;
  std::vector<int> uses;
  std::vector<int> last_use;  ///< For each value: the last node to read it; `size()` for a result
};

}  // namespace skerry
