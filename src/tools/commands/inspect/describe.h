#pragma once

#include "tools/commands/inspect/options.h"
#include "tools/commands/inspect/result.h"

namespace skerry {

/// Lists a model's inputs, outputs and operators, and plans one run to find its cost.
InspectResult describe_model(const InspectOptions& options);

}  // namespace skerry
