#pragma once

#include <map>

#include "core/ops/table.h"

namespace skerry {

/// A graph after all passes, with the facts that every plan for it needs.
struct CompiledGraph {
  struct Instruction {
    const Node& node;
    const ops::Definition& definition;
    std::shared_ptr<const ops::Operator> op;  ///< Null if the node is deferred

    /// Whether a plan can hold it. The others run one at a time, between segments.
    bool is_plannable = false;
  };

  CompiledGraph(Subgraph compiled, bool grows_caches);

  int size() const { return static_cast<int>(instructions.size()); }

  Subgraph graph;
  std::vector<Instruction> instructions;

  // These have an entry for each value.
  std::vector<int> uses;
  std::vector<int> last_use;          ///< The last node that reads it; `size()` for a result
  std::vector<const Backend*> homes;  ///< The device that holds it; null for the host
  std::vector<bool> caches;           ///< Whether it may be a cache with spare rows

  bool has_caches = false;

  /// For each update of state: the node after which it can be made.
  std::vector<int> update_due;

  /// Copies of the host's constants that the device's nodes read.
  std::map<ValueId, Tensor> device_constants;
};

}  // namespace skerry
