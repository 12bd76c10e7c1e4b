#pragma once

#include "core/passes/rewriter.h"

namespace skerry::passes {

/// Makes the node's subgraphs portable. `compiled`, unless it is null, is the node after the
/// ordinary rewriter, and has what is proven of each subgraph's own inputs.
void make_subgraphs_portable(Rewriter& r, Node& node, const Node* compiled);

}  // namespace skerry::passes
