#include "core/runtime/compiled_graph.h"

#include <algorithm>

#include "core/backend/transfer.h"
#include "core/graph/order.h"
#include "core/ops/registry.h"
#include "core/passes/find_caches.h"

namespace skerry {

CompiledGraph::CompiledGraph(Subgraph compiled, bool grows_caches)
    : graph(std::move(compiled)), uses(count_uses(*graph)), last_use(graph->values.size(), -1) {
  for (const Value& value : graph->values) homes.push_back(value.backend);
  std::vector<int> producer(homes.size());
  for (const Node& node : graph->nodes) {
    for (const ValueId id : node.inputs) {
      if (id == no_value) continue;
      last_use[id] = size();
      const Value& value = graph->values[id];
      if (node.backend != nullptr && value.role == Role::constant && value.backend == nullptr &&
          !device_constants.contains(id)) {
        device_constants[id] = copy_to(node.backend, value.data, nullptr);
      }
    }
    for (const ValueId id : node.outputs) {
      homes[id] = node.backend;
      producer[id] = size();
    }
    const ops::Definition& definition = ops::definition_of(node);
    instructions.push_back({node, definition, node.deferred ? nullptr : ops::make_operator(node),
                            !node.deferred && definition.form == ops::Form::primitive});
  }
  caches.resize(homes.size());
  if (grows_caches) {
    passes::Caches found = passes::find_caches(*graph);
    caches = std::move(found.values);
    has_caches = std::ranges::count(caches, true) > 0;
    for (int i = 0; i < size(); ++i) instructions[i].is_plannable &= !found.unplanned[i];
  }
  for (const ValueId id : graph->results()) last_use[id] = size();
  for (const auto [state, value] : graph->updates) {
    // States that take each other's values must all be updated at once, at the end.
    const int ready = graph->values[value].role == Role::state ? size() : producer[value];
    update_due.push_back(std::min(std::max(ready, last_use[state]), size() - 1));
  }
}

}  // namespace skerry
