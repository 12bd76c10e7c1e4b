#pragma once

#include "train/artifacts/artifacts.h"

namespace skerry::training {

/// Trains from ONNX Runtime's artifacts one step at a time, as its `Module` and `Optimizer` do. The
/// weights and the optimizer's state live in the checkpoint. One thread may use that at a time.
class Module {
 public:
  /// `checkpoint` must outlive the module. With a `device`, call `trainable` before anything else
  /// reads or writes the checkpoint's tensors, another module included.
  Module(Model training, std::optional<Model> eval, Checkpoint& checkpoint, int threads,
         std::shared_ptr<const Backend> device = {});

  /// Gives the loss and the additional outputs, and adds to the gradients.
  Tensors train_step(std::span<const Tensor> inputs);

  Tensors eval_step(std::span<const Tensor> inputs);

  /// The next `train_step` replaces the gradients.
  void reset_gradients() { accumulates_ = false; }

  /// Takes up the checkpoint's optimizer state, or starts one.
  void use_optimizer(const OptimizerSettings& settings);

  /// After `use_optimizer`.
  void update(float rate);

  /// Call this after writing to a frozen parameter, since those are compiled in.
  void recompile();

  void export_model(const std::filesystem::path& path, const Strings& outputs) const;

  /// The caller's inputs and outputs.
  const ModelInfo& info(bool training) const;

  /// In the order of the training graph's inputs.
  const Strings& parameter_names() const { return half_.parameters; }

  std::span<const Parameter> trainable(Access access = Access::write) const {
    return learner_->parameters(access);
  }

 private:
  const Model& eval_graph() const;
  void require_weights() const;
  Checkpoint::Optimizer& share_moments();

  Checkpoint& checkpoint_;
  int threads_;
  std::shared_ptr<const Backend> device_;
  ForwardHalf half_;
  std::optional<Model> eval_;
  std::unique_ptr<Learner> learner_;
  std::optional<Engine> evaluator_;
  std::optional<OptimizerSettings> settings_;
  std::optional<Optimizer> optimizer_;
  bool accumulates_ = false;
  std::uint64_t passes_ = 0;
};

}  // namespace skerry::training
