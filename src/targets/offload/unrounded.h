#pragma once

#include "core/graph/graph.h"

namespace skerry::offload {

/// A portable QDQ graph in float: its constants are dequantized, and a Clip takes the place of each
/// rounding, since a quantizer may have left a Relu to the ends of a range. Names stay.
Graph unrounded(Graph graph);

}  // namespace skerry::offload
