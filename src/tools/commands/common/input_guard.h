#pragma once

#include "core/runtime/engine.h"
#include "tools/commands/common/conditions.h"
#include "tools/commands/common/quantized_inputs.h"

namespace skerry {

/// Checks the inputs of a quantized model. Such a model turns a NaN into a number and clips values
/// outside its range, and its outputs show neither. For a float model the guard does nothing.
class InputGuard {
 public:
  /// `model` is as it was loaded, before any pass.
  InputGuard(const Model& model, const EngineOptions& options);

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

}  // namespace skerry
