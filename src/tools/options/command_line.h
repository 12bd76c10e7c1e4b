#pragma once

// Takes a command line apart, as the schemas of the commands describe it, and writes their help.

#include "tools/options/schema.h"

namespace skerry {

/// Thrown in place of a result for `--help` and `--version`.
struct HelpRequest {
  std::string text;
};

struct GivenOption {
  std::size_t index = 0;  ///< In its command's schema
  Strings values;         ///< Of a switch, "true" or "false" for its variable
};

struct CommandLine {
  std::size_t command = 0;           ///< The position of its schema
  std::vector<GivenOption> options;  ///< In the order in which each first appears
};

/// Whether a line must have the flags that its command requires. Operands are always required.
enum class Completeness { complete, partial };

/// Finds the command and its options in `words`, which follow the program's name, but does not
/// check their values. Throws `UsageError` or `HelpRequest`.
CommandLine split_command_line(const Strings& words, std::span<const Schema> commands,
                               Completeness completeness);

/// Checks the values of a line, and stores them through its command's schema. Throws `UsageError`.
void apply_command_line(const CommandLine& line, Schema schema);

// What a user may have meant by a word that is no command or flag.

/// The error for a line that starts with `first`, which is none of `commands`.
std::string advice_on_command(std::string_view first, std::span<const Schema> commands);

/// The end of a message about `word`, a flag that `command` does not take. It may be empty.
std::string advice_on_flag(std::string_view word, const Schema& command,
                           std::span<const Schema> commands);

}  // namespace skerry
