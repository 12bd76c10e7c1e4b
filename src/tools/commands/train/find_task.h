#pragma once

#include "tools/commands/scoring/class_maps.h"
#include "tools/commands/train/options.h"

namespace skerry {

/// Chooses the loss, the form of the truth and the classes, from the flags, the model and the data.
LearningTask find_task(const TrainOptions& options, const ModelInfo& model, const Dataset& data,
                       const training::OutputForm& form, const AxisHints& hints,
                       Progress& progress);

}  // namespace skerry
