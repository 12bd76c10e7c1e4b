#pragma once

#include "tools/commands/train/options.h"

namespace skerry {

/// Opens the data for a model with one output, and runs the model to learn whether it has a batch
/// axis.
class TrainingInputs {
 public:
  TrainingInputs(const TrainOptions& options, const Model& model, Progress& progress);

  const std::shared_ptr<const Dataset>& data() const { return data_; }

  /// Other files, read in the same way.
  std::shared_ptr<const Dataset> open(const DataPaths& files) const;

  /// Whether the first axis of the inputs and the output counts samples. Else a run is one sample.
  bool by_rows() const { return by_rows_; }

  /// The inputs of one run of the model as it was exported.
  const Tensors& example() const { return example_; }
  const Tensor& example_output() const { return output_; }

  /// Runs the example again, after a change to the model.
  void rerun(const Model& model);

  /// Rewrites `model` to take any batch size and returns 0, if that is possible. Otherwise it
  /// returns the batch size that the model takes. It may replace `data()`.
  Index open_batch_axis(Model& model, Progress& progress);

 private:
  Engine compile(const Model& model) const;
  Tensors read_rows(Index first, Index count) const;
  bool keeps_rows_apart(const Engine& engine, Index rows) const;
  bool agrees(const Model& model, const Model& opened) const;

  const TrainOptions& options_;
  ModelInfo info_;  // As the data is read
  ScalingFallback fallback_;
  bool by_rows_ = true;
  Index rows_ = 1;
  std::shared_ptr<const Dataset> data_;
  Tensors example_;
  Tensor output_;
};

/// How pixels are scaled if nothing says so. Weights that start afresh can learn any scaling.
ScalingFallback training_fallback(const TrainOptions& options, const ModelInfo& model);

}  // namespace skerry
