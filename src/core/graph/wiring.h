#pragma once

#include "core/graph/graph.h"

namespace skerry {

/// Which nodes write and read each value. It points into the graph, whose nodes must not change.
class Wiring {
 public:
  explicit Wiring(const Graph& graph);

  /// Null unless the value is computed.
  const Node* producer(ValueId id) const { return id == no_value ? nullptr : producers_[id]; }

  /// The one node that reads the value, unless that is an output too. Else null.
  const Node* sole_reader(ValueId id) const { return uses(id) == 1 ? readers_[id] : nullptr; }

  /// How many inputs and results it is.
  int uses(ValueId id) const { return id == no_value ? 0 : uses_[id]; }

 private:
  std::vector<int> uses_;
  std::vector<const Node*> producers_;
  std::vector<const Node*> readers_;
};

}  // namespace skerry
