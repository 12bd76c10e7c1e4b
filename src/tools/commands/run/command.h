#pragma once

#include "tools/commands/run/options.h"
#include "tools/commands/run/result.h"

namespace skerry {

/// Runs a model on every sample. It ranks the classes of a classifier, and summarizes the outputs
/// of any other model.
RunResult run(const RunOptions& options, Progress& progress);

}  // namespace skerry
