#pragma once

#include <span>

#include "core/base/runnable.h"

namespace skerry {

/// Throws unless `inputs` are what the model declares, saying what was expected and what came.
/// Any tensor of one element passes for a scalar.
void check_inputs(const ModelInfo& info, std::span<const Tensor> inputs);

/// Checks `inputs`, and gives them with each such scalar in its declared shape. If that changes
/// any, they are kept in `storage`, which starts empty.
std::span<const Tensor> as_declared(const ModelInfo& info, std::span<const Tensor> inputs,
                                    Tensors& storage);

/// These throw for an unknown name, and list the known ones.
std::size_t input_index(const ModelInfo& info, std::string_view name);
std::size_t output_index(const ModelInfo& info, std::string_view name);

}  // namespace skerry
