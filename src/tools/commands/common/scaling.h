#pragma once

// Where the scaling of pixels comes from, if neither flags nor the model's metadata give it.

#include "tools/commands/common/options.h"

namespace skerry {

/// `options.data`, with the fallback for its model, which `model` describes.
DataOptions data_options(const ModelOptions& options, const ModelInfo& model);

/// Marks a newly trained model that could take pictures, but learned from arrays of an unknown
/// scaling. Version 0.1 left no such mark, and its trained models take pixels from 0 to 1.
void mark_unknown_scaling(ModelInfo& model);

}  // namespace skerry
