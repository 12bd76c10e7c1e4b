#pragma once

#include "train/autodiff/learner.h"

namespace skerry::training {

/// The formulas are PyTorch's, unless a member says otherwise.
struct OptimizerSettings {
  enum class Kind { sgd, adamw };

  Kind kind = Kind::adamw;
  float momentum = 0;  ///< Of SGD
  float weight_decay = 0;
  float max_gradient_norm = 0;  ///< Over all parameters; 0 does not clip

  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  bool corrects_bias = true;

  /// ONNX Runtime's `adam_mode` 1: epsilon is added before the bias is corrected, and the weights
  /// decay after their step.
  bool decays_last = false;
};

/// Updates a learner's parameters from their gradients, in place.
class Optimizer {
 public:
  /// `learner` must outlive it.
  Optimizer(const Learner& learner, const OptimizerSettings& settings);

  /// From the gradients that the learner holds. If `profile` is set, the steps are timed.
  void step(float rate, Profile* profile = nullptr);

  /// The forward pass, the backward pass and the update as one graph, which a device runs with one
  /// submission. Gives the model's outputs, and leaves the learner's gradients as they are. If
  /// `profile` is set, the steps are timed.
  Tensors step_on(const Batch& batch, std::int64_t seed, float rate, Profile* profile = nullptr);

  /// Finished updates.
  Index steps = 0;

  /// For each parameter: none for plain SGD, one with momentum, two for AdamW. They start as
  /// zeros, and may be written in place.
  std::span<const Tensors> moments() const { return moments_; }

 private:
  void add_update(Model& model, Builder& b, const Vars& gradients) const;
  Tensor coefficients(float rate) const;

  const Learner& learner_;
  OptimizerSettings settings_;
  std::vector<Tensors> moments_;
  std::optional<Engine> engine_;
  BatchEngines whole_steps_;
};

}  // namespace skerry::training
