#pragma once

#include "tools/commands/bench/options.h"
#include "tools/commands/bench/timing.h"

namespace skerry {

/// Completes the timing of a compiled folder's emulation with what its toolchain can add.
Report bench_compiled(const CompiledModel& model, Timing timing, const BenchOptions& options,
                      Progress& progress);

}  // namespace skerry
