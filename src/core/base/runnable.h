#pragma once

#include <span>
#include <vector>

#include "skerry/model_info.h"
#include "skerry/tensor.h"

namespace skerry {

using Tensors = std::vector<Tensor>;

/// A model that runs, wherever it does. Several threads may call `run` at once.
class Runnable {
 public:
  virtual ~Runnable() = default;

  virtual const ModelInfo& info() const = 0;

  /// Inputs and outputs are in the order of `info()`. Inputs are checked against it, and outputs
  /// share no memory with them or with the model.
  virtual Tensors run(std::span<const Tensor> inputs) const = 0;

  /// Whether `run` takes and gives caches with spare rows, which are the one exception to that.
  virtual bool grows_caches() const { return false; }
};

}  // namespace skerry
