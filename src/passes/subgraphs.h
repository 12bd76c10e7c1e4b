#pragma once

#include "passes/rewriter.h"

namespace skerry::passes {

bool has_subgraphs(const Node& node);

/// For an If whose condition is constant: builds the branch that is taken, and gives its outputs.
Vars inline_known_branch(Rewriter& r, const Node& node);

/// Runs the pipeline on each subgraph of `node`, given the types of their own inputs. Constants
/// that they capture move into them, so that weights are folded and packed there too.
void compile_subgraphs(Rewriter& r, Node& node, std::span<const Type> own_inputs);

}  // namespace skerry::passes
