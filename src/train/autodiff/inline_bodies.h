#pragma once

#include "core/graph/graph.h"

namespace skerry::training {

/// Replaces each If, Loop and Scan by the nodes that it would run, which have gradients, and the
/// sequences that they fill by plain tensors. For that, its path must follow from constants and
/// from the types of the graph's inputs. Any other such node stays, in inference mode.
void inline_bodies(Graph& graph);

/// Why `inline_bodies` left a node with subgraphs.
std::string why_not_inlined(const Node& node);

}  // namespace skerry::training
