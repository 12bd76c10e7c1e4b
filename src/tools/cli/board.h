#pragma once

// The two ends of `--device ssh:...`.

#include "tools/cli/console.h"
#include "tools/commands/invocation.h"

namespace skerry::cli {

/// If the command is for a board, runs it there, prints what it printed, and gives its status.
/// Otherwise it gives nothing. `arguments` are the words that `invocation` was parsed from.
std::optional<int> run_if_remote(Invocation& invocation, const Strings& arguments,
                                 Console& console);

/// On the board: parses the command that `run_if_remote` sent, and points its paths into the mirror
/// of the client's files. Standard output and error take the styles that the client's have.
Invocation receive_invocation(const Strings& sent);

}  // namespace skerry::cli
