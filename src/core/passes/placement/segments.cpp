// Each turn of the device costs a submission, and the host waits for it. So the host begins, and
// each side in its turn runs every node that is ready. No order has fewer turns of the device.
// Within a turn the nodes keep their order, which is what keeps memory small.
//
// The trap is what the planner computes. Those nodes are the host's but cost no step, so they must
// not end the device's turn: each goes into the turn in which its inputs are ready.

#include <numeric>
#include <utility>

#include "core/backend/transfer.h"
#include "core/graph/order.h"
#include "core/passes/placement/placement.h"
#include "core/passes/placement/sizes.h"

namespace skerry::passes {
namespace {

/// A turn's copies come before and after its kernels, so that they run side by side.
enum class Part { first, middle, last };

void mark_values_from_sizes(Graph& graph) {
  std::vector<bool> stays(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (ops::as<Transfer>(node) != nullptr) stays[node.inputs[0]] = true;
  }
  for (const Update update : graph.updates) stays[update.value] = true;
  for (Node& node : graph.nodes) {
    // The device's own rules may have built shape arithmetic.
    if (!node.lowered && is_shape_arithmetic(graph, node) &&
        std::ranges::none_of(node.outputs, [&](ValueId id) { return stays[id]; })) {
      node.backend = nullptr;
    }
    const bool from_sizes = node.backend == nullptr && follows_from_sizes(graph, node);
    for (const ValueId id : node.outputs) graph.values[id].from_sizes = from_sizes;
  }
}

/// For each node, its turn and its part of that. The device has the odd turns.
std::vector<std::pair<int, Part>> turns_of(const Graph& graph) {
  std::vector<int> ready(graph.values.size());  // The first turn that can read the value
  std::vector<int> last_read(graph.values.size());
  ValueIds state_of(graph.values.size(), no_value);
  const std::vector<int> uses = count_uses(graph);
  for (const auto [state, value] : graph.updates) {
    if (uses[value] == 1) state_of[value] = state;
  }

  std::vector<std::pair<int, Part>> turns;
  for (const Node& node : graph.nodes) {
    int earliest = 0;
    for (const ValueId id : node.inputs) {
      if (id != no_value) earliest = std::max(earliest, ready[id]);
    }
    // What only updates state waits for the old value's readers, so that it can do so in place.
    for (const ValueId id : node.outputs) {
      if (state_of[id] != no_value) earliest = std::max(earliest, last_read[state_of[id]]);
    }
    const bool transfers = ops::as<Transfer>(node) != nullptr;
    const bool downloads = transfers && node.backend == nullptr;
    const bool is_planned = graph.values[node.output()].from_sizes && !node.deferred &&
                            ops::definition_of(node).form == ops::Form::primitive;
    const int side = transfers || node.backend != nullptr ? 1 : 0;
    const int turn = is_planned || earliest % 2 == side ? earliest : earliest + 1;
    turns.emplace_back(turn, transfers && earliest < turn ? Part::first
                             : downloads                  ? Part::last
                                                          : Part::middle);
    for (const ValueId id : node.inputs) {
      if (id != no_value) last_read[id] = std::max(last_read[id], turn);
    }
    for (const ValueId id : node.outputs) ready[id] = downloads ? turn + 1 : turn;
  }
  return turns;
}

}  // namespace

void order_segments(Graph& graph) {
  mark_values_from_sizes(graph);
  const std::vector<std::pair<int, Part>> turns = turns_of(graph);
  std::vector<int> order(turns.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int node) { return std::pair(turns[node], node); });
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  for (const int node : order) graph.nodes.push_back(std::move(nodes[node]));
}

}  // namespace skerry::passes
