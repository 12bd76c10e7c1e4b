#pragma once

// A portable graph has each operator in its newest form, and may have fused ones such as Gelu that
// its source wrote as several nodes. A saved file should not need a newer reader for that, so these
// functions downgrade the graph to an older opset.

#include <map>

#include "core/graph/builder.h"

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

/// When a node is decomposed, this attribute marks the part that keeps its name: the one at which
/// `passes::recognize` finds the whole again. By default the last part keeps it.
inline constexpr std::string_view keeps_name_mark = "heir";

/// Removes the attributes that only state the default, and that older opsets would not know.
void drop_default_attributes(const Graph& graph, Node& node);

/// Builds the equivalent of a node with one output for an older opset, and gives the result, which
/// is the last value built. Gives none, and builds no node, if there is no older form.
Var older_form(Builder& builder, const Node& node);

}  // namespace skerry::onnx
