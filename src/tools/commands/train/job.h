#pragma once

// `train` has two halves: one makes a job from what the user gave, and the other runs any job.

#include <set>

#include "tools/commands/train/options.h"

namespace skerry {

struct TrainingJob {
  training::Problem problem;

  /// For what neither the user nor a resumed checkpoint sets.
  training::Settings defaults;

  /// To be saved as `model.onnx`, once it is made portable. Its state is the problem's tensors.
  Model inference;

  std::string loss;  ///< Its name, for the report

  /// What must be the same for a run to resume, by what to call it, such as "the model". The
  /// settings, the parameters' names and some of the samples are compared anyway.
  std::map<std::string, std::string> identity;

  /// The keys of `identity` that the resumed checkpoint is too old to hold.
  std::set<std::string> unrecorded;
};

/// From a plain ONNX model.
TrainingJob job_from_model(const TrainOptions& options, Progress& progress);

/// From ONNX Runtime's training artifacts, which `options.model` names.
TrainingJob job_from_artifacts(const TrainOptions& options, Progress& progress);

}  // namespace skerry
