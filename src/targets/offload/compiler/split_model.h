#pragma once

#include "targets/compiled_folder.h"
#include "targets/offload/analysis.h"
#include "targets/offload/compiler/split_plan.h"

namespace skerry::offload {

/// Runs a split model: each subgraph on the CPU engine or in its accelerator's emulator.
class SplitModel final : public CompiledModel {
 public:
  /// `model` is the one that the plan was made from. `read` returns a file of `build/` by its name.
  SplitModel(SplitPlan plan, Model model, FunctionRef<std::string(const std::string&)> read,
             const EngineOptions& options);

  const ModelInfo& info() const override { return info_; }
  const SplitPlan& plan() const { return plan_; }
  const Target& target() const override { return *plan_.target; }
  int threads() const override { return pool_->threads(); }

  Tensors run(std::span<const Tensor> inputs) const override;

  /// A `LayerObserver` that is also told the number of the layer's subgraph.
  using SubgraphObserver = std::function<void(int subgraph, const std::string& layer,
                                              const Tensor& numbers, const QuantParams& quant)>;

  /// `watcher` may be empty. It sees the layers of offloaded subgraphs.
  Tensors run(std::span<const Tensor> inputs, HostTimes& times,
              const SubgraphObserver& watcher) const;

 private:
  /// A stage that is ready to run. It has either an engine or an emulator.
  struct LoadedStage {
    int subgraph = -1;
    ValueIds inputs;
    ValueIds outputs;
    ValueIds last_reads;  ///< Inputs that no later stage needs
    std::unique_ptr<Engine> engine;
    std::unique_ptr<Emulator> emulator;
  };

  SplitPlan plan_;
  ModelInfo info_;
  std::shared_ptr<ThreadPool> pool_;
  std::vector<LoadedStage> steps_;
  ValueIds inputs_;
  ValueIds outputs_;
  Tensors constant_outputs_;  // Indexed by value; all other entries are empty
};

/// Opens a compiled folder as a `SplitModel`, after checking that its files belong to its plan.
std::shared_ptr<const CompiledModel> open_folder(const StoredFolder& folder);

}  // namespace skerry::offload
