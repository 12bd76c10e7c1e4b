#pragma once

#include "core/base/progress.h"
#include "train/artifacts/artifacts.h"

namespace skerry::training {

/// The arguments of ONNX Runtime's `generate_artifacts`.
struct ArtifactRequest {
  /// Numbered as its `LossType`. With `none`, the model's first output is the loss.
  enum class Loss { none, mse, cross_entropy, bce_with_logits, l1 };

  Strings trainable;
  Strings frozen;
  Loss loss = Loss::none;

  /// The scores, then perhaps the labels. If empty, the model's outputs.
  Strings loss_inputs;

  Strings additional_outputs;
};

/// The graphs are in the form that can be saved, with operators that ONNX Runtime 1.19 has.
struct Artifacts {
  Model training;
  Model eval;
  Checkpoint checkpoint;
};

/// Warns of what is asked to be trained but cannot be, such as running statistics.
Artifacts generate_artifacts(const Model& model, const ArtifactRequest& request,
                             Progress& progress);

/// With ONNX Runtime's default settings. It fits any model.
Model optimizer_graph(OptimizerSettings::Kind kind);

}  // namespace skerry::training
