#pragma once

#include <list>

#include "core/runtime/engine.h"
#include "train/autodiff/step_graph.h"

namespace skerry::training {

/// Runs a model forward and backward, with one compiled step graph for each set of input shapes.
/// One thread may use it at a time.
class Learner {
 public:
  /// `model` is in training mode, and its output 0 is a scalar float32 loss. `parameters` name
  /// some of its state. All of its state is used in place, so whoever keeps a copy of the graph
  /// sees the present values there, and may write new ones. With a `device`, that holds only from
  /// a call of `parameters` or `model` until the next pass or update.
  Learner(Model model, const Strings& parameters, int threads,
          std::shared_ptr<const Backend> device = {});

  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;

  /// Gives the model's outputs, and leaves the gradients in `parameters()`.
  Tensors differentiate(std::span<const Tensor> inputs, const Pass& pass);

  /// The steps that `differentiate` takes, timed.
  Profile profile(std::span<const Tensor> inputs);

  /// These two first bring all state back from the device, an optimizer's included.
  std::span<const Parameter> parameters() const;
  const Model& model() const;

  /// For other engines that share its threads, its device and its state.
  const EngineOptions& engine_options() const { return options_; }

 private:
  const Engine& engine_for(std::span<const Tensor> inputs);

  Model model_;
  EngineOptions options_;
  std::vector<Parameter> parameters_;
  bool has_accumulated_ = false;
  std::list<std::pair<std::vector<Shape>, Engine>> engines_;  // The latest used first
};

}  // namespace skerry::training
