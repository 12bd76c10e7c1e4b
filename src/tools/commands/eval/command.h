#pragma once

#include "tools/commands/eval/options.h"
#include "tools/commands/eval/result.h"

namespace skerry {

/// Measures a classifier's accuracy and loss against the truth.
EvalResult eval(const EvalOptions& options, Progress& progress);

}  // namespace skerry
