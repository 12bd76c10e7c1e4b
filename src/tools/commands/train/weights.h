#pragma once

// Loads a plain model for training, and decides which of its constants change.

#include "core/onnx/origins.h"
#include "tools/commands/train/job.h"

namespace skerry {

class TrainingWeights {
 public:
  /// Loads `job.inference`, with weights that can each move alone, and notes its identity.
  TrainingWeights(const TrainOptions& options, TrainingJob& job);

  /// Sets the parameters of the job's problem among the constants of `net`, and gives fresh values
  /// to those that need them. `head` names the weights of a new head, and `net` runs on `inputs`.
  void choose(Graph& net, const Strings& head, const std::vector<Type>& inputs, Progress& progress);

  /// The running statistics that are to follow the data, after `choose`.
  const Strings& statistics() const { return statistics_; }

 private:
  const TrainOptions& options_;
  TrainingJob& job_;
  Origins origins_;
  std::optional<Strings> resumed_;  // What a run of Skerry 0.1 trains
  Strings statistics_;
};

}  // namespace skerry
