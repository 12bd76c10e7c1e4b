#pragma once

#include "core/passes/pipeline.h"

namespace skerry::cortex_m {

/// Runs the host's passes on a graph whose inputs have fixed shapes, so that both agree on what an
/// integer layer is. It fuses less than the host: float layers keep their quantized weights, and
/// recurrent layers stay whole.
void prepare(Graph& graph, const Backend& host);

/// Whether an input has three or four axes.
bool has_image_input(const Graph& graph);

/// As `prepare`, but the caller is to supply each such input with its channels last. The nodes
/// before the first convolution may then need no Transpose.
void prepare_channels_last(Graph& graph, const Backend& host);

}  // namespace skerry::cortex_m
