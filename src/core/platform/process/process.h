#pragma once

// This process: its identity, its environment and its terminal.

#include <filesystem>
#include <string>
#include <string_view>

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

}  // namespace skerry
