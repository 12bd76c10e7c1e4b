#pragma once

#include "core/passes/rewriter.h"

namespace skerry::passes {

bool has_subgraphs(const Node& node);

/// For an If whose condition is constant: builds the branch that is taken, and gives its outputs.
Vars inline_known_branch(Rewriter& r, const Node& node);

/// Runs the pipeline on each subgraph of `node`, whose operator and inputs are given. Constants
/// that they capture move into them, so that weights are folded and packed there too.
void compile_subgraphs(Rewriter& r, Node& node, const ops::Operator& op, const ops::Operands& io);

/// Copies the weights in the subgraphs of a node out of the model's file.
void own_subgraphs(Node& node);

/// Copies all constants out of the model's file, also those in the subgraphs of deferred nodes.
void own_constants(Graph& graph);

/// `type`, with a new symbol for each size that is neither a number nor a symbol.
Type with_symbols(Type type);

}  // namespace skerry::passes
