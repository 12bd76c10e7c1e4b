#pragma once

#include "core/passes/pipeline.h"

namespace skerry::cortex_m {

/// Rewrites a graph whose inputs have fixed shapes as the host does, but leaves weights unpacked
/// and fuses less: float layers keep their quantized weights, and recurrent ones stay whole.
void prepare(Graph& graph, const Backend& host);

/// Whether an input has three or four axes.
bool has_image_input(const Graph& graph);

/// As `prepare`, but each such input first has its axis 1 moved last, which is left to the caller.
/// What comes before a first convolution may then need no transposition.
void prepare_channels_last(Graph& graph, const Backend& host);

}  // namespace skerry::cortex_m
