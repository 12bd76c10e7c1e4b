#pragma once

#include "core/passes/rewriter.h"

namespace skerry::passes {

/// The portable stage's `Rewriter::Normalizer`. A node stays as ONNX has it, unless its form is an
/// old one, it does nothing, or it is not standard. One that rules must not look into is deferred.
Vars normalize_portably(Rewriter& r, Node& node, ops::Expansion& io);

/// The same, but rules see every node, and must check the forms of those that they take.
Vars normalize_openly(Rewriter& r, Node& node, ops::Expansion& io);

/// Makes the node's subgraphs portable. `compiled`, unless it is null, is the node after the
/// ordinary rewriter, and has what is proven of each subgraph's own inputs.
void make_subgraphs_portable(Rewriter& r, Node& node, const Node* compiled);

}  // namespace skerry::passes
