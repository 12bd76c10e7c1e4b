#pragma once

// The commands, for a target that splits a model between an accelerator and the CPU.

#include "tools/commands/compile/compile.h"
#include "tools/commands/compile/offload/offload_result.h"
#include "tools/commands/files/compiled_folder.h"

namespace skerry {

OffloadResult compile_offloaded(const CompileOptions& options, Progress& progress);
OffloadFitResult inspect_offloaded(const FitOptions& options, Progress& progress);

}  // namespace skerry
