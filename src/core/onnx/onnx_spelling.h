#pragma once

// A portable graph has each operator in its newest form, and may have some that its source spelled
// out. A file should not need a newer reader for that, so these spell the graph for an older opset.

#include <map>

#include "core/graph/graph.h"

namespace skerry::onnx {

/// The lowest opset from 13 on that can spell the node and its subgraphs. Throws for a node that is
/// not in its newest form, or is internal.
int lowest_opset(const Graph& graph, const Node& node);

/// The same, for all nodes.
int lowest_opset(const Graph& graph);

/// By the name of each node that became several: the names of the others. One of them keeps it.
using SpelledNodes = std::map<std::string, Strings>;

/// Spells the nodes of `graph`, but not those of its subgraphs, as `opset` does. That is at least
/// `lowest_opset(graph)`. The graph is then fit only for writing.
SpelledNodes spell_for_opset(Graph& graph, int opset);

}  // namespace skerry::onnx
