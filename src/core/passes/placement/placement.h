#pragma once

// The passes that share a graph between the host and a device, in their order. skerry::core lacks
// them.

#include "core/backend/backend.h"

namespace skerry::passes {

/// Gives each node and each state its back end, and puts a `Transfer` wherever a value crosses
/// over. Inputs stay where they are, and outputs end on the host. See `PassOptions::is_nested`.
void place(Graph& graph, const Backend& device, bool is_nested);

/// Orders the nodes so that the two back ends take as few turns as they can, and marks the values
/// that the planner is to compute.
void order_segments(Graph& graph);

/// Moves to the device the large constants that only it reads, also those of subgraphs. No pass may
/// follow, since they then have no elements on the host.
void upload_weights(Graph& graph, const Backend& device);

}  // namespace skerry::passes
