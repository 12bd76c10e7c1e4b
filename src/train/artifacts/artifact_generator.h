#pragma once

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

/// Adds the backward pass and its accumulators to a model whose output 0 is the loss, and whose
/// parameters are inputs.
void make_training_graph(Model& model, const Strings& trainable, const Backend& host);

/// Lowers the model's opset to one that ONNX Runtime 1.19 reads. Throws if it cannot be spelled so.
void fit_opset(Model& model);

}  // namespace skerry::training
