#pragma once

#include "core/graph/graph.h"

namespace skerry {

/// A small convolutional classifier from `image`, Nx1x28x28, to ten `logits`. Its weights are all
/// ones, for training to replace.
Model demo_network();

}  // namespace skerry
