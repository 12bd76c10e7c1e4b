#include "core/runtime/code.h"

#include "core/graph/order.h"
#include "core/ops/registry.h"

namespace skerry {

Code::Code(Subgraph compiled)
    : graph(std::move(compiled)), uses(count_uses(*graph)), last_use(graph->values.size(), -1) {
  for (const Node& node : graph->nodes) {
    for (const ValueId id : node.inputs) {
      if (id != no_value) last_use[id] = size();
    }
    instructions.push_back(
        {node, ops::definition_of(node), node.deferred ? nullptr : ops::make_operator(node)});
  }
  for (const ValueId id : graph->results()) last_use[id] = size();
}

}  // namespace skerry
