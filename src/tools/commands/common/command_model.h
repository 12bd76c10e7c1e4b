#pragma once

#include "tools/commands/common/input_guard.h"
#include "tools/commands/common/options.h"

namespace skerry {

/// The model of `run`, `eval` or `bench`. If an input file is named after an initializer, that
/// initializer becomes an input. Every run is checked by an `InputGuard`. It is not thread-safe.
class CommandModel final : public Runnable {
 public:
  CommandModel(const ModelOptions& options, Device device);

  const ModelInfo& info() const override { return model_->info(); }
  Tensors run(std::span<const Tensor> inputs) const override;

  /// The same model without the guard, for timing.
  const std::shared_ptr<const Runnable>& unguarded() const { return model_; }

  /// Passes inputs to the guard without running the model. The model must have accepted them
  /// before.
  void check(std::span<const Tensor> inputs) const;

  /// Call after the last run. Throws as `InputGuard::finish` does.
  std::vector<ClippedInput> clipped() const;

 private:
  std::shared_ptr<const Runnable> model_;
  std::unique_ptr<InputGuard> guard_;
};

}  // namespace skerry
