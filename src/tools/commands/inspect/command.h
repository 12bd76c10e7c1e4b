#pragma once

#include "tools/commands/common/report.h"
#include "tools/commands/inspect/options.h"

namespace skerry {

/// Describes a model, and says how it would fit a target if one is given.
Report inspect(const InspectOptions& options, Progress& progress);

}  // namespace skerry
