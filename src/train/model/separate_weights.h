#pragma once

// Readies a loaded graph for the choice of weights: exporters merge constants that are equal, as
// those of a fresh model often are, and training must move each by itself.

#include "core/onnx/origins.h"

namespace skerry::training {

/// Turns off what a graph that was exported for training has on: Dropout, and batch statistics.
void enter_inference_mode(Graph& graph);

/// Gives each node the parameters and buffers that its recorded call read, under their names in
/// PyTorch, a dropped bias of zeros too. `origins` gains the constants that this makes. Also parts
/// the scales and shifts of one number, and has a token that was repeated for a fixed batch be one
/// token again.
void undo_folding(Graph& graph, Origins& origins);

/// Parts what Identity nodes merged, rows of one number, and running statistics.
void separate_weights(Graph& graph);

}  // namespace skerry::training
