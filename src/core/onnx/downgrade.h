#pragma once

// A portable graph has each operator in its newest form, and may have fused ones such as Gelu that
// its source wrote as several nodes. A saved file should not need a newer reader for that, so these
// functions downgrade the graph to an older opset.

#include <map>

#include "core/graph/graph.h"

namespace skerry::onnx {

/// The lowest opset from 13 on that can express the node and its subgraphs. Throws for a node that
/// is not in its newest form, or is internal.
int lowest_opset(const Graph& graph, const Node& node);

/// The same, for all nodes.
int lowest_opset(const Graph& graph);

/// For each node that was decomposed, the names of its new parts. One part keeps the old name.
using DecomposedNodes = std::map<std::string, Strings>;

/// Rewrites the nodes of `graph`, but not those of its subgraphs, for `opset`, which is at least
/// `lowest_opset(graph)`. The graph is then fit only for writing.
DecomposedNodes downgrade_to_opset(Graph& graph, int opset);

}  // namespace skerry::onnx
