#pragma once

#include "core/graph/graph.h"

namespace skerry {

/// Puts each node after those that it reads, and otherwise keeps the order. Throws on a cycle.
void sort_nodes(Graph& graph);

/// Moves each node whose only job is the new value of some state after all others, and so after
/// that state's last reader. The update can then be made in place.
void order_updates(Graph& graph);

/// Drops the nodes and values that no result needs, and renumbers the values.
void prune(Graph& graph);

/// For each value, how many inputs and results it is.
std::vector<int> count_uses(const Graph& graph);

}  // namespace skerry
