#pragma once

// What a user may have meant by a word that is no command or flag.

#include "tools/options/schema.h"

namespace skerry {

/// The error for a line that starts with `first`, which is none of `commands`.
std::string advice_on_command(std::string_view first, std::span<const Schema> commands);

/// The end of a message about `word`, a flag that `command` does not take. It may be empty.
std::string advice_on_flag(std::string_view word, const Schema& command,
                           std::span<const Schema> commands);

}  // namespace skerry
