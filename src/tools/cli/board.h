#pragma once

// The two ends of `--device ssh:...`.

#include "tools/cli/console.h"
#include "tools/commands/invocation.h"

namespace skerry::cli {

/// If the command is for a board, runs it there, prints what it printed, and gives its status.
/// Else it only resolves a named device. `arguments` are those that `invocation` was parsed from.
std::optional<int> run_if_remote(Invocation& invocation, const Strings& arguments,
                                 Console& console);

/// On the board: the command that `run_if_remote` sent, with its paths in the mirror. Standard
/// output and error take the styles of the client's.
Invocation receive_invocation(const Strings& sent);

}  // namespace skerry::cli
