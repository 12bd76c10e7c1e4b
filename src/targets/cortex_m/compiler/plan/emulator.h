#pragma once

#include "targets/compiled_folder.h"
#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

/// Converts an input to the type and the order in which the device stores it.
Tensor to_device(const Port& port, const Tensor& tensor);

/// Runs the calls with the kernels' plain C loops, which give the same bits as the device. It
/// returns what the generated code does: 0, or 1 plus the number of the first call that failed.
/// Unlike that code, it continues after a failure.
int run_calls(const FirmwarePlan& plan, std::span<std::byte> arena);

/// Throws unless `status`, the result of a run, is 0.
void check_status(const FirmwarePlan& plan, int status);

/// Runs a plan with the inputs and outputs of its original model. It emulates the device, unless a
/// subclass runs the plan elsewhere.
class FirmwareModel : public CompiledModel {
 public:
  /// The inputs and outputs come from the plan, and everything else from `info`.
  FirmwareModel(FirmwarePlan plan, ModelInfo info);

  const FirmwarePlan& plan() const { return plan_; }
  const Target& target() const final { return *plan_.target; }
  const ModelInfo& info() const final { return info_; }
  Tensors run(std::span<const Tensor> inputs) const final;

  /// The bytes of all inputs as the device holds them, one after another.
  std::string encode(std::span<const Tensor> inputs) const;

 private:
  /// Takes what `encode` returns, and returns the bytes of the outputs in the same form.
  virtual std::string execute(const std::string& inputs) const;

  FirmwarePlan plan_;
  ModelInfo info_;
};

}  // namespace skerry::cortex_m
