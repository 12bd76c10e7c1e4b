#pragma once

#include "tools/commands/common/batches.h"
#include "tools/commands/common/command_model.h"

namespace skerry {

/// Runs all samples, and gives `use` each batch in order, on the caller's thread. The model's
/// threads work a few batches ahead, but results and errors are those of one batch at a time.
void for_each_batch(const CommandModel& model, const Dataset& data, Progress& progress,
                    FunctionRef<void(const Batch&)> use);

}  // namespace skerry
