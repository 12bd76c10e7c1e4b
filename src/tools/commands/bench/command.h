#pragma once

#include "tools/commands/bench/options.h"
#include "tools/commands/common/report.h"

namespace skerry {

/// Times a model or a compiled folder, or counts its instructions under QEMU.
Report bench(const BenchOptions& options, Progress& progress);

}  // namespace skerry
