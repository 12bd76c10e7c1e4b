#pragma once

#include <string>

#include "core/base/function_ref.h"

namespace skerry {

/// With Linux's numbers, which are also what a board reports.
enum class Signal {
  none = 0,
  hang_up = 1,
  interrupt = 2,
  kill = 9,
  broken_pipe = 13,
  terminate = 15,
  file_too_large = 25,
};

/// Such as "Killed".
std::string description_of(Signal signal);

/// Has this process, and the programs that it starts, ignore the signal.
void ignore_signal(Signal signal);

/// Does `work`. Ctrl-C or SIGTERM stops it at its next `check_interrupt`, so that it can save what
/// it has, and then ends the process as that signal does. A second signal ends the process at once.
void stop_gently(FunctionRef<void()> work);

}  // namespace skerry
