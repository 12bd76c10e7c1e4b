#pragma once

#include "core/base/function_ref.h"

namespace skerry::cli {

/// Does `work`. Ctrl-C or SIGTERM stops it at its next `check_interrupt`, so that it can save what
/// it has, and then ends the process as that signal does. A second one ends it at once.
void stop_gently(FunctionRef<void()> work);

}  // namespace skerry::cli
