#pragma once

// The parts of the program that main.cpp puts together.

#include "tools/cli/console.h"
#include "tools/commands/invocation.h"

namespace skerry::cli {

// The two ends of `--device ssh:...`.

/// If the command is for a board, runs it there, prints what it printed, and gives its status.
/// Otherwise it gives nothing. `arguments` are the words that `invocation` was parsed from.
std::optional<int> run_if_remote(Invocation& invocation, const Strings& arguments,
                                 Console& console);

/// On the board: parses the command that `run_if_remote` sent, and points its paths into the mirror
/// of the client's files. Standard output and error take the styles that the client's have.
Invocation receive_invocation(const Strings& sent);

/// Replaces this process with Python, running `skerry.lab` on `arguments`. Throws if it cannot.
[[noreturn]] void hand_over_to_lab(const Strings& arguments);

/// Shell commands that use what this one wrote, each with a comment. There may be none.
Strings next_steps(const Invocation& invocation);

}  // namespace skerry::cli
