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

}  // namespace skerry
