#pragma once

#include "core/backend/backend.h"

namespace skerry::passes {

/// Gives `device` each node that it supports and the state that those nodes use, and puts a
/// `Transfer` wherever a value crosses over. The graph's inputs and outputs stay on the host.
void place(Graph& graph, const Backend& device);

}  // namespace skerry::passes
