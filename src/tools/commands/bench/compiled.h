#pragma once

#include "tools/commands/bench/options.h"
#include "tools/commands/compile/compilation.h"
#include "tools/commands/compile/offload/offload_result.h"

namespace skerry {

/// For a folder that was compiled for a microcontroller.
BenchResult bench_emulated(const BenchOptions& options, Progress& progress);
QemuResult bench_on_qemu(const BenchOptions& options, Progress& progress);

/// For a folder of which `is_offloaded_folder` holds.
OffloadBenchResult bench_offloaded(const BenchOptions& options, Progress& progress);

}  // namespace skerry
