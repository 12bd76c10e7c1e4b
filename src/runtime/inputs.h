#pragma once

#include <span>

#include "base/runnable.h"

namespace skerry {

/// Throws unless `inputs` are what the model declares, saying what was expected and what came.
void check_inputs(const ModelInfo& info, std::span<const Tensor> inputs);

}  // namespace skerry
