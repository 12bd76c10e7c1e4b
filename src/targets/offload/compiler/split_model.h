#pragma once

#include "targets/compiled_folder.h"
#include "targets/offload/analysis.h"
#include "targets/offload/compiler/split_plan.h"

namespace skerry::offload {

/// A split model that runs: each subgraph on the CPU engine or in its accelerator's emulator.
class SplitModel final : public CompiledModel {
 public:
  /// `model` is the one that the plan was made of. `read` gives a file of `build/` by its name.
  SplitModel(SplitPlan plan, Model model, FunctionRef<std::string(const std::string&)> read,
             const EngineOptions& options);
  ~SplitModel() override;

  const ModelInfo& info() const override;
  const SplitPlan& plan() const;
  const Target& target() const override { return *plan().target; }
  int threads() const override;
  Tensors run(std::span<const Tensor> inputs) const override;

  /// Gets the number of the subgraph too.
  using Watcher = std::function<void(int subgraph, const std::string& layer, const Tensor& numbers,
                                     const QuantParams& quant)>;

  /// `watcher` may be empty. It sees the layers of offloaded subgraphs.
  Tensors run(std::span<const Tensor> inputs, HostTimes& times, const Watcher& watcher) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// Opens a compiled folder as a `SplitModel`, after checking that its files belong to its plan.
std::shared_ptr<const CompiledModel> open_folder(const StoredFolder& folder);

}  // namespace skerry::offload
