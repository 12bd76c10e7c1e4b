#pragma once

// Artifacts hold a model and its loss as one graph, whose output 0 is the loss. These functions
// find where the model ends and the loss begins.

#include "core/base/progress.h"
#include "core/graph/graph.h"

namespace skerry::training {

/// The SoftmaxCrossEntropyLoss or NegativeLogLikelihoodLoss that gives the loss, or null.
const Node* find_class_loss(const Graph& graph);

/// The names of the last tensor that the loss needs from the model, and of the additional outputs,
/// as far as they do not depend on the input `truth`.
Strings find_predictions(const Model& model, ValueId truth);

void warn_of_double_softmax(const Model& model, Progress& progress);

}  // namespace skerry::training
