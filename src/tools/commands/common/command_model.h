#pragma once

#include "tools/commands/common/input_guard.h"
#include "tools/commands/common/options.h"

namespace skerry {

/// The model of `run`, `eval` or `bench`, as the command's files need it: an initializer that one
/// of them is named for is an input, and a guard sees every run. It serves one thread.
class CommandModel final : public Runnable {
 public:
  CommandModel(const ModelOptions& options, Device device);

  const ModelInfo& info() const override { return model_->info(); }
  Tensors run(std::span<const Tensor> inputs) const override;

  /// The same model without the guard, for timing.
  const std::shared_ptr<const Runnable>& unguarded() const { return model_; }

  /// Shows the guard inputs that the unguarded model has accepted.
  void check(std::span<const Tensor> inputs) const;

  /// Call after the last run. Throws as `InputGuard::finish` does.
  std::vector<ClippedInput> clipped() const;

 private:
  std::shared_ptr<const Runnable> model_;
  std::unique_ptr<InputGuard> guard_;
};

}  // namespace skerry
