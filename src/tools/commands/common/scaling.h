#pragma once

// Where the scaling of pixels comes from, if neither flags nor the model's metadata give it.

#include "tools/commands/common/options.h"

namespace skerry {

/// `options.data`, with the fallback for its model, which `model` describes.
DataOptions data_options(const ModelOptions& options, const ModelInfo& model);

/// Records in a newly trained model that the scaling of its pixels is unknown, if it could take
/// images but was trained on arrays. Models that version 0.1 trained lack this record, and are
/// taken to expect pixels from 0 to 1.
void mark_unknown_scaling(ModelInfo& model);

}  // namespace skerry
