#pragma once

// Reads the graphs among ONNX Runtime's training artifacts.

#include "core/base/progress.h"
#include "train/artifacts/checkpoint.h"
#include "train/optimizers/optimizer.h"

namespace skerry::training {

/// ONNX Runtime's names. The first two follow a parameter's name, for the input that accumulates
/// its gradient and for the output that reports that. The third is the input that clears the
/// accumulators.
inline constexpr std::string_view buffer_suffix = "_grad.accumulation.buffer";
inline constexpr std::string_view flag_suffix = "_grad.accumulation.out";
inline constexpr std::string_view reset_input = "lazy_reset_grad";

/// The rate that ONNX Runtime starts with. No file holds it.
inline constexpr float default_artifact_rate = 0.001F;

/// The part of a training graph that computes the loss and the additional outputs.
struct ForwardHalf {
  /// It takes only the caller's inputs. What training changes is state, and shares its memory with
  /// the checkpoint. The other parameters are constants.
  Model model;

  Strings parameters;  ///< All, in the order of the graph's inputs
  Strings trainable;
  Strings changing;  ///< `trainable`, and running statistics
};

/// The parameters of a nominal checkpoint become zeros of the shapes that the graph declares.
ForwardHalf forward_half(Model training, Checkpoint& checkpoint);

/// An eval graph that takes only the caller's inputs. The parameters in `changing` are state that
/// shares its memory with the checkpoint, and the others are constants.
Model bind_eval_graph(Model eval, const Checkpoint& checkpoint, const Strings& changing);

/// Makes the values of those names the outputs. `subject` is what an error calls the model.
void select_outputs(Model& model, const Strings& names, std::string_view subject);

/// The part of `model` that computes the values of those names, without the inputs that it does not
/// read and without updates.
Model subgraph_for(Model model, const Strings& outputs);

/// That part of a bound eval graph, in the form that can be saved.
Model inference_model(Model eval, const Strings& outputs);

/// Throws unless `model` is ONNX Runtime's AdamW or SGD, with or without clipping.
OptimizerSettings read_optimizer(const Model& model);

// Artifacts hold a model and its loss as one graph, whose output 0 is the loss. These functions
// find where the model ends and the loss begins.

/// The SoftmaxCrossEntropyLoss or NegativeLogLikelihoodLoss that gives the loss, or null.
const Node* find_class_loss(const Graph& graph);

/// The names of the last tensor that the loss needs from the model, and of the additional outputs,
/// as far as they do not depend on the input `truth`.
Strings find_predictions(const Model& model, ValueId truth);

void warn_of_double_softmax(const Model& model, Progress& progress);

}  // namespace skerry::training
