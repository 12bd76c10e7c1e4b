#include "core/graph/order.h"

#include <algorithm>
#include <utility>

namespace skerry {

void sort_nodes(Graph& graph) {
  std::vector<int> producer(graph.values.size(), -1);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    for (const ValueId id : graph.nodes[i].outputs) producer[id] = i;
  }
  enum class Mark { fresh, open, placed };
  std::vector<Mark> marks(graph.nodes.size(), Mark::fresh);
  std::vector<Node> sorted;
  std::vector<std::pair<int, std::size_t>> stack;  // A node, and the next of its inputs to visit
  const auto visit = [&](int node) {
    if (node < 0 || marks[node] == Mark::placed) return;
    if (marks[node] == Mark::open)
      fail("{} depends on its own output", describe(graph.nodes[node]));
    marks[node] = Mark::open;
    stack.emplace_back(node, 0);
  };
  for (int root = 0; root < std::ssize(graph.nodes); ++root) {
    for (visit(root); !stack.empty();) {
      auto& [node, next] = stack.back();
      if (next < graph.nodes[node].inputs.size()) {
        const ValueId id = graph.nodes[node].inputs[next++];
        if (id != no_value) visit(producer[id]);
      } else {
        marks[node] = Mark::placed;
        sorted.push_back(std::move(graph.nodes[node]));
        stack.pop_back();
      }
    }
  }
  graph.nodes = std::move(sorted);
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != no_value) ++uses[id];
    }
  }
  for (const ValueId id : graph.results()) ++uses[id];
  return uses;
}

void order_updates(Graph& graph) {
  if (graph.updates.empty()) return;
  const std::vector<int> uses = count_uses(graph);
  std::vector<bool> only_updates(graph.values.size());
  // Where nothing reads the old value, waiting would only keep the update's inputs alive.
  std::vector<bool> is_read(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != no_value) is_read[id] = true;
    }
  }
  for (const Update& update : graph.updates)
    only_updates[update.value] = uses[update.value] == 1 && is_read[update.state];
  std::vector<Node> updates;
  for (Node& node : std::exchange(graph.nodes, {})) {
    const bool is_update =
        std::ranges::all_of(node.outputs, [&](ValueId id) { return only_updates[id]; });
    (is_update ? updates : graph.nodes).push_back(std::move(node));
  }
  std::ranges::move(updates, std::back_inserter(graph.nodes));
}

void prune(Graph& graph) {
  std::vector<bool> live(graph.values.size());
  for (const ValueId id : graph.results()) live[id] = true;
  const auto is_dead = [&](const Node& node) {
    return std::ranges::none_of(node.outputs, [&](ValueId id) { return live[id]; });
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (is_dead(*node)) continue;
    for (const ValueId id : node->inputs) {
      if (id != no_value) live[id] = true;
    }
  }
  std::erase_if(graph.nodes, is_dead);

  std::deque<Value> old = std::exchange(graph.values, {});
  ValueIds renamed(old.size(), no_value);
  const auto keep = [&](ValueId& id) {
    if (id == no_value) return;
    if (renamed[id] == no_value) renamed[id] = graph.add_value(std::move(old[id]));
    id = renamed[id];
  };
  std::ranges::for_each(graph.inputs, keep);
  for (Node& node : graph.nodes) {
    std::ranges::for_each(node.inputs, keep);
    std::ranges::for_each(node.outputs, keep);
  }
  std::ranges::for_each(graph.outputs, keep);
  for (Update& update : graph.updates) {
    keep(update.state);
    keep(update.value);
  }
}

}  // namespace skerry
