#pragma once

// Lowered layers have at most two spatial axes. These restate a layer over three as layers over the
// slices of its volumes, which are stacked along the batch. They throw `NotYetKnown` for open
// sizes, and give nothing for empty volumes.

#include "core/ops/common/window_attributes.h"
#include "core/passes/rewriter.h"

namespace skerry::passes {

/// Builds a convolution over two axes from its input, weights and bias, all in ONNX's layout.
using SliceConv = FunctionRef<Var(const Vars&, const ops::WindowAttributes&)>;

/// A sum, over the kernel's depth, of convolutions over slices.
Vars conv_by_slices(Rewriter& r, const Vars& inputs, const ops::WindowAttributes& attributes,
                    SliceConv conv);

/// A pool over the slices, and then one through them.
Vars pool_by_slices(Rewriter& r, const Node& pool);

}  // namespace skerry::passes
