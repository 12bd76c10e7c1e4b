#pragma once

// This process: its identity, its environment, its terminal and its signals.

#include <filesystem>
#include <string>
#include <string_view>

#include "core/base/function_ref.h"

namespace skerry {

int process_id();

/// Has `before` run before each fork, and `after` after it, in both processes. False if
/// there is no memory for that.
bool on_fork(void (*before)(), void (*after)());

/// The file of the running program. Empty if the system does not tell.
std::filesystem::path own_program();

bool is_statically_linked();

/// The value of an environment variable. Empty if it is not set.
std::string environment(const char* name);
void set_environment(const char* name, const std::string& value);

/// Within this process, this path leads to the folder that was given to `pin_folder`.
inline constexpr std::string_view pinned_folder = "/proc/self/fd/99";
void pin_folder(const std::filesystem::path& folder);

/// The descriptors that every process starts with.
inline constexpr int standard_input = 0;
inline constexpr int standard_output = 1;
inline constexpr int standard_error = 2;

/// The columns of the terminal behind a standard stream, or 0 if it is no terminal.
int terminal_width(int stream);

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
