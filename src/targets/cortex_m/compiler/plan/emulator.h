#pragma once

#include "targets/compiled_folder.h"
#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

/// An input as the device holds it.
Tensor to_device(const Port& port, const Tensor& tensor);

/// Runs the calls with the plain loops of src/targets/cortex_m/kernels, which give the device's
/// bits. The result is the generated code's: 0, or 1 plus the number of the first call that failed.
/// Unlike that code, it goes on after a failure.
int run_calls(const FirmwarePlan& plan, std::span<std::byte> arena);

/// Throws unless such a result is 0.
void check_status(const FirmwarePlan& plan, int status);

/// A plan behind the inputs and outputs of its model. A subclass may run it elsewhere.
class FirmwareModel : public CompiledModel {
 public:
  /// `info` supplies all but the inputs and outputs.
  FirmwareModel(FirmwarePlan plan, ModelInfo info);

  const FirmwarePlan& plan() const { return plan_; }
  const Target& target() const final { return *plan_.target; }
  const ModelInfo& info() const final { return info_; }
  Tensors run(std::span<const Tensor> inputs) const final;

  /// The bytes of all inputs as the device holds them, one after another.
  std::string encode(std::span<const Tensor> inputs) const;

 private:
  /// From those bytes to the same of the outputs. By default, it emulates the device.
  virtual std::string execute(const std::string& inputs) const;

  FirmwarePlan plan_;
  ModelInfo info_;
};

}  // namespace skerry::cortex_m
