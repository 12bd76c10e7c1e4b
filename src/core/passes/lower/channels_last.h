#pragma once

// Lowered layers take channels-last images, so each is built between two Transposes.
// `sink_transposes` then cancels those that lie between layers.

#include "core/passes/rewriter.h"

namespace skerry::passes {

/// The permutation from ONNX's layout to channels-last.
Ints to_channels_last(int rank);

/// `x`, which has `rank` axes, with its channels last. Layers that read the same `x` share this.
Var channels_last(Rewriter& r, Var x, int rank);

}  // namespace skerry::passes
