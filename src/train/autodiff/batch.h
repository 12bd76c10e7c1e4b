#pragma once

#include <list>

#include "core/runtime/engine.h"

namespace skerry::training {

/// The inputs of one run of a model.
struct Batch {
  Tensors tensors;

  /// If it has a value, `tensors` lie on the device and hold many samples, one in each row. This
  /// lists the batch's rows as int64.
  Tensor rows;
};

/// Runs batches through a graph that is made for their shapes, and keeps the latest few engines.
class BatchEngines {
 public:
  /// Gives the graph for inputs of the types and shapes of `examples`, which may lack elements.
  using MakeGraph = FunctionRef<Model(std::span<const Tensor> examples)>;

  /// The graph takes `more` after the batch's own inputs. If `profile` is set, the run is timed.
  Tensors run(const Batch& batch, Tensors more, const EngineOptions& options, MakeGraph make,
              Profile* profile = nullptr);

  void clear() { entries_.clear(); }

 private:
  struct Key {
    std::vector<Shape> shapes;
    bool gathers;

    bool operator==(const Key&) const = default;
  };

  std::list<std::pair<Key, Engine>> entries_;  // The latest used first
};

}  // namespace skerry::training
