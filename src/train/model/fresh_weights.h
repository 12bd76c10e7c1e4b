#pragma once

#include "train/model/weights.h"

namespace skerry::training {

/// Draws `chosen` from the distributions that PyTorch's layers start with, and resets the running
/// statistics among them. `graph` is an outline, and `inputs` are types that its original
/// accepts.
void initialize(Graph& graph, const std::vector<Weight>& chosen, const std::vector<Type>& inputs,
                Index seed);

/// Makes the last layer before output `output` give `classes` float32 scores in place of
/// `old_classes`. Gives its new weights, which are zeros. Throws if there is no such layer.
ValueIds replace_head(Graph& graph, std::size_t output, Index old_classes, Index classes,
                      const std::vector<Type>& inputs);

}  // namespace skerry::training
