#pragma once

// What a user may have meant by a word that is no command or flag.

#include "core/graph/attributes.h"

namespace skerry::cli {

struct CommandFlags {
  std::string name;
  Strings flags;  ///< Without their dashes
};

/// Throws unless `first` is a command, or a flag that needs none.
void check_command(std::string_view first, std::span<const CommandFlags> commands);

/// To end a message about `word`, which `command` does not take. It may be empty.
std::string advice_on_flag(std::string_view word, std::string_view command,
                           std::span<const CommandFlags> commands);

}  // namespace skerry::cli
