#pragma once

// Spells graphs in the operators that ONNX Runtime 1.19 has.

#include "core/passes/pipeline.h"

namespace skerry::training {

/// Adds the backward pass and its accumulators to a model whose output 0 is the loss, and whose
/// parameters are inputs.
void make_training_graph(Model& model, const Strings& trainable, const Backend& host);

/// Lowers the model's opset to one that ONNX Runtime 1.19 reads. Throws if it cannot be spelled so.
void fit_opset(Model& model);

}  // namespace skerry::training
