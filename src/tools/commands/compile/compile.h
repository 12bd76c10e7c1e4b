#pragma once

#include "tools/commands/compile/compilation.h"
#include "tools/commands/compile/options.h"
#include "tools/commands/inspect/options.h"
#include "tools/commands/quantize/command.h"
#include "tools/data/flag_values.h"

namespace skerry {

CompileResult compile(const CompileOptions& options, Progress& progress);
FitResult inspect_fit(const FitOptions& options);

}  // namespace skerry
