#pragma once

#include "tools/commands/bench/options.h"
#include "tools/commands/bench/result.h"

namespace skerry {

/// A profile gives each layer's median over this many runs at most.
inline constexpr Index profiled_runs = 15;

/// The first batch of the user's files, or else random values. Describes them in `shapes`.
Tensors inputs_for(const ModelInfo& model, const BenchOptions& options,
                   std::vector<InputShape>& shapes, Progress& progress);

/// A loaded model, the inputs that it was timed on, and the measurements.
struct Timing {
  std::shared_ptr<const Runnable> model;
  BenchResult result;
  Tensors inputs;
};

/// Loads a model or a compiled folder, and times whole runs of it on this machine.
Timing time_model(const BenchOptions& options, Progress& progress);

}  // namespace skerry
