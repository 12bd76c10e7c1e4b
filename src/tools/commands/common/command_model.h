#pragma once

#include <filesystem>

#include "core/graph/graph.h"
#include "core/runtime/engine.h"
#include "tools/commands/common/options.h"
#include "tools/commands/common/report.h"

namespace skerry {

/// The tensor that is computed from an input just before it is quantized, and the range that its
/// integers can represent.
struct InputRange {
  std::size_t input = 0;
  ValueId value = no_value;
  double low = 0;
  double high = 0;
  double step = 0;

  /// Whether clipping at that end is harmless, as it is below 0 before a Relu.
  bool is_flat_below = false;
  bool is_flat_above = false;
};

/// Finds where each input is first quantized with a fixed scale. It prefers a place that the input
/// reaches through only moves and scalings, and else takes one behind a few float layers.
std::vector<InputRange> input_ranges(const Graph& graph);

/// Whether a NaN in that input would be rounded to a number. It would not if the graph tests the
/// input for NaN itself.
bool quantizes_nan(const Graph& graph, std::size_t input);

/// Checks the inputs of a quantized model. Such a model turns a NaN into a number and clips values
/// outside its range, and its outputs show neither. For a float model the guard does nothing.
class InputGuard {
 public:
  InputGuard() = default;

  /// `model` is as it was loaded, before any pass.
  explicit InputGuard(const Model& model);

  /// Counts the values of one run that are clipped. Throws if a NaN would be taken for a number.
  void add(std::span<const Tensor> inputs);

  /// An entry for each input that has a range. Throws if most of one's values were far outside it.
  std::vector<ClippedInput> finish() const;

 private:
  struct Counts {
    Index values = 0;
    Index clipped = 0;
    Index far = 0;
  };

  ModelInfo info_;
  std::vector<bool> hides_nan_;  // For each input
  std::vector<InputRange> ranges_;
  std::vector<Counts> counts_;    // For each range
  std::unique_ptr<Engine> head_;  // From the inputs to the tensors of `ranges_`
};

/// Loads and compiles a model, or opens a folder that `compile` wrote.
std::shared_ptr<const Runnable> open_model(const std::filesystem::path& path,
                                           const EngineOptions& options,
                                           Device device = Device::local);

/// The model of `run`, `eval` or `bench`. If an input file is named after an initializer, that
/// initializer becomes an input. Every run is checked by an `InputGuard`. It is not thread-safe.
class CommandModel final : public Runnable {
 public:
  CommandModel(const ModelOptions& options, const ChosenBackend& backend, Device device);

  const ModelInfo& info() const override { return model_->info(); }
  Tensors run(std::span<const Tensor> inputs) const override;

  /// The same model without the guard, for timing.
  const std::shared_ptr<const Runnable>& unguarded() const { return model_; }

  /// The engine's threads. A compiled folder keeps its own, so then this has only the caller.
  ThreadPool& pool() const { return *pool_; }

  /// Whether each thread should run a sample of its own, if they all have the shapes of `inputs`,
  /// which the model has accepted. That is faster than sharing each run, but takes an arena each.
  bool suits_parallel_runs(std::span<const Tensor> inputs) const;

  /// Inputs that are added directly must be ones that the model has accepted.
  mutable InputGuard guard;

 private:
  std::shared_ptr<ThreadPool> pool_;
  std::shared_ptr<const Runnable> model_;
};

}  // namespace skerry
