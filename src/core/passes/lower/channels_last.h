#pragma once

// What lowering float layers and integer ones have in common.

#include "core/ops/lowered/layer_attributes.h"
#include "core/passes/rewriter.h"

namespace skerry::passes {

Ints to_channels_last(int rank);

/// Runs `op` on a channels-last form of input 0, which has `rank` axes.
Var call_channels_last(Rewriter& r, const OpType& op, int rank, Vars inputs, Attributes attributes);

/// The shape to choose a layer's method for, given the dims of an image of its output's size in
/// ONNX's layout.
ConvShape expected_shape(const ops::Filter& filter, const Attributes& window, const Dims& y);

/// Those that place the node's window, and its label for profiles.
Attributes window_attributes_of(const Node& node);

}  // namespace skerry::passes
