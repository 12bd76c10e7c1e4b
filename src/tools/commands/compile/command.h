#pragma once

#include "tools/commands/compile/options.h"
#include "tools/commands/compile/result.h"

namespace skerry {

/// Compiles a model for any target, into a folder that replaces an earlier compilation.
CompileResult compile(const CompileOptions& options, Progress& progress);

}  // namespace skerry
