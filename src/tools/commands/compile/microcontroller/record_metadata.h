#pragma once

// Puts what a firmware is to carry into the model's metadata, where the compiler reads it.

#include "tools/commands/quantize/command.h"
#include "tools/data/truth/labels.h"

namespace skerry {

/// Those of `--labels`, or none.
Labels record_labels(const QuantizeOptions& options, ModelInfo& info);

/// Whether the quantizer should read `--labels` too, for the classes of the samples.
bool labels_name_a_truth(const QuantizeOptions& options);

/// For a model that was fed no pictures, which would have settled their scaling. The flags come
/// first, then the metadata, and then a `preprocessor_config.json`.
void record_scaling(const QuantizeOptions& options, ModelInfo& info, Progress& progress);

}  // namespace skerry
