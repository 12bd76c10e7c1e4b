#include "core/graph/wiring.h"

#include "core/graph/order.h"

namespace skerry {

Wiring::Wiring(const Graph& graph)
    : uses_(count_uses(graph)), producers_(graph.values.size()), readers_(graph.values.size()) {
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != no_value) readers_[id] = &node;
    }
    for (const ValueId id : node.outputs) {
      if (id != no_value) producers_[id] = &node;
    }
  }
}

}  // namespace skerry
