#pragma once

// Writes the labels and the scaling of pixels into the model's metadata, where `read_metadata`
// finds them.

#include "tools/commands/quantize/command.h"
#include "tools/data/truth/labels.h"

namespace skerry {

/// Records and returns the labels of `--labels`, which may be none.
Labels record_labels(const QuantizeOptions& options, ModelInfo& info);

/// Whether the quantizer should read `--labels` too, for the classes of the samples.
bool labels_name_a_truth(const QuantizeOptions& options);

/// Records how pixels are scaled, for a model that was not calibrated on pictures. The flags take
/// precedence, then the metadata, and then a `preprocessor_config.json`.
void record_scaling(const QuantizeOptions& options, ModelInfo& info, Progress& progress);

}  // namespace skerry
