#pragma once

#include "tools/cli/console.h"
#include "tools/commands/demo/command.h"

namespace skerry::cli {

/// Runs the demo, and tells of each stage on standard error as it goes.
DemoResult narrate_demo(const DemoOptions& options, Console& console);

}  // namespace skerry::cli
