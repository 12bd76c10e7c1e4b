#pragma once

#include "core/passes/rewriter.h"

namespace skerry::passes {

/// Rewrites `graph` into one that can be saved, and that other engines run well.
///
/// - It has only ONNX's operators, in their newest form, but for those of com.microsoft that cannot
///   be spelled in them.
/// - Types are inferred, and open sizes stay open.
/// - Constants are folded, but for dequantized ones and those that would grow much.
/// - With `options.optimize`: scales, shifts, BatchNorm and zero padding are folded into Conv and
///   Gemm, and spelled-out HardSwish, GELU, LogSoftmax and LayerNormalization become one node.
/// - Nodes and values keep their names, all of which then differ.
/// - It borrows nothing from its file.
void make_portable(Graph& graph, const PassOptions& options);

/// Finds again, in a portable graph, the GELU, HardSwish and LayerNormalization that the writer
/// spelled out for an older opset. Unlike `options.optimize`, it folds nothing else.
void join_spelled_out(Graph& graph, const PassOptions& options);

/// The portable stage's `Rewriter::Normalizer`. A node stays as ONNX has it, unless its form is an
/// old one, it does nothing, or it is not standard. One that rules must not look into is deferred.
Vars normalize_portably(Rewriter& r, Node& node, ops::Expansion& io);

/// The same, but rules see every node, and must check the forms of those that they take.
Vars normalize_openly(Rewriter& r, Node& node, ops::Expansion& io);

/// Makes the node's subgraphs portable. `compiled`, unless it is null, is the node after the
/// ordinary rewriter, and has what is proven of each subgraph's own inputs.
void make_subgraphs_portable(Rewriter& r, Node& node, const Node* compiled);

}  // namespace skerry::passes
