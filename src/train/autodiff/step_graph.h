#pragma once

#include "core/base/runnable.h"
#include "train/autodiff/autodiff.h"

namespace skerry::training {

/// Both tensors are state: they share their memory with the graphs that read and update them.
struct Parameter {
  std::string name;
  Tensor value;
  Tensor gradient;
};

/// What a step graph is told in each run, beside the model's own inputs.
struct Pass {
  float weight = 1;          ///< Multiplies the gradients
  bool accumulates = false;  ///< Adds to the gradients, in place of replacing them
  std::int64_t seed = 0;     ///< Of Dropout
};

/// The graph of one forward and backward pass, for inputs of the types and shapes of `examples`. It
/// has the model's outputs, and then each parameter's gradient. Any back end can run it, as it does
/// any other graph.
///
/// `model` is in training mode, and its output 0 is a scalar float32 loss.
Model make_step_graph(Model model, std::span<const Parameter> parameters,
                      std::span<const Tensor> examples, const Backend& host,
                      const AutodiffOptions& options);

/// Removes a step graph's gradients from its outputs, and gives them.
Vars take_gradients(Builder& step, std::size_t parameters);

/// Has a step graph write each gradient as an update of state. `Pass::accumulates` has an effect
/// only with `may_accumulate`, which costs every run one more read of the gradients.
void store_gradients(Graph& step, std::span<const Parameter> parameters, bool may_accumulate);

/// The inputs of a step graph that follow the model's own.
Tensors inputs_for(const Pass& pass);

}  // namespace skerry::training
