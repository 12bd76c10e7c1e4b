#pragma once

// `train` first makes a job, from a plain model or from ONNX Runtime's artifacts, and then runs it.

#include <set>

#include "tools/commands/train/options.h"

namespace skerry {

struct TrainingJob {
  training::TrainingSetup problem;

  /// The settings that apply unless the user or a resumed checkpoint gives others.
  training::LoopSettings defaults;

  /// To be saved as `model.onnx`, once it is made portable. Its state is the problem's tensors.
  Model inference;

  std::string loss;  ///< Its name, for the report

  /// Fingerprints of what must be unchanged for a run to resume. Each key names its subject in the
  /// error message, such as "the model". The settings, the parameters' names and some samples are
  /// always compared too.
  std::map<std::string, std::string> identity;

  /// The keys of `identity` that the resumed checkpoint is too old to hold.
  std::set<std::string> unrecorded;
};

/// From a plain ONNX model.
TrainingJob job_from_model(const TrainOptions& options, Progress& progress);

/// From ONNX Runtime's training artifacts, which `options.model` names.
TrainingJob job_from_artifacts(const TrainOptions& options, Progress& progress);

}  // namespace skerry
