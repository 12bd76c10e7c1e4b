#pragma once

#include "tools/commands/train/options.h"
#include "tools/commands/train/result.h"

namespace skerry {

/// Trains a model, or resumes a run. It writes `checkpoint`, `report.json` and `model.onnx` into
/// the folder `options.output`.
TrainResult train(const TrainOptions& options, Progress& progress);

}  // namespace skerry
