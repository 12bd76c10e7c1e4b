#pragma once

// Prepares a loaded graph for the choice of weights. Exporters merge constants that are equal, as
// those of an untrained model often are, but training must move each by itself.

#include "core/onnx/origins.h"

namespace skerry::training {

/// Turns off Dropout and batch statistics, which a graph that was exported for training has on.
void enter_inference_mode(Graph& graph);

/// Undoes the constant folding of PyTorch's exporter. Each node gets the parameters and buffers
/// that its recorded call read, under their names in PyTorch, including a bias of zeros that was
/// dropped. Uniform scales and shifts are separated, and a token that was repeated for a fixed
/// batch becomes one token again. `origins` gains the new constants.
void undo_folding(Graph& graph, Origins& origins);

/// Gives each reader its own copy of the constants that Identity nodes share, of uniform rows, and
/// of running statistics.
void separate_weights(Graph& graph);

}  // namespace skerry::training
