#pragma once

#include <list>

#include "core/runtime/engine.h"

namespace skerry::training {

/// Its tensors share their memory with the graphs that read and update them.
struct Parameter {
  std::string name;
  Tensor value;
  Tensor gradient;
};

/// Runs a model forward and backward. One thread may use it at a time.
class Learner {
 public:
  /// `model` is in training mode, and its output 0 is a scalar float32 loss. `parameters` name
  /// some of its state. All of its state is used in place, so whoever keeps a copy of the graph
  /// sees the present values there, and may write new ones.
  Learner(Model model, const Strings& parameters, int threads);

  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;

  struct Pass {
    float weight = 1;          ///< Multiplies the gradients
    bool accumulates = false;  ///< Adds to the gradients, in place of replacing them
    std::int64_t seed = 0;     ///< Of Dropout
  };

  /// Gives the model's outputs, and leaves the gradients in `parameters()`. Each new set of input
  /// shapes is compiled once.
  Tensors differentiate(std::span<const Tensor> inputs, const Pass& pass);

  /// The steps that `differentiate` takes, timed.
  Profile profile(std::span<const Tensor> inputs);

  std::span<const Parameter> parameters() const { return parameters_; }
  const Model& model() const { return model_; }

  /// For other engines that share its threads and its state.
  const EngineOptions& engine_options() const { return options_; }

 private:
  const Engine& engine_for(std::span<const Tensor> inputs);

  Model model_;
  EngineOptions options_;
  std::vector<Parameter> parameters_;
  Tensors earlier_;                                           // Gradients that a pass adds to
  std::list<std::pair<std::vector<Shape>, Engine>> engines_;  // The latest used first
};

}  // namespace skerry::training
