#pragma once

// The list of commands, and the way from a command line to one's options.

#include <variant>

#include "tools/commands/bench/options.h"
#include "tools/commands/demo/options.h"
#include "tools/commands/eval/options.h"
#include "tools/commands/inspect/options.h"
#include "tools/commands/run/options.h"
#include "tools/commands/train/options.h"
#include "tools/devices/device_names.h"
#include "tools/options/command_line.h"

namespace skerry {

/// A command with its options. The help lists the commands in this order.
using Invocation =
    std::variant<RunOptions, EvalOptions, InspectOptions, BenchOptions, QuantizeOptions,
                 TrainOptions, CompileOptions, TargetsOptions, DemoOptions>;

Schema schema_of(Invocation& invocation);

/// Every command with its default options.
class Commands {
 public:
  Commands();
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;

  const std::vector<Schema>& schemas() const { return schemas_; }

  // These take the words after the program's name, and throw `UsageError` or `HelpRequest`.
  CommandLine split(const Strings& words, Completeness completeness) const;
  Invocation parse(const Strings& words) const;

 private:
  std::vector<Invocation> defaults_;
  std::vector<Schema> schemas_;  ///< They refer to `defaults_`
};

/// The board that `--device` names, or nothing if the command runs here. In that case it sets the
/// options' `device`. Throws `UsageError`.
std::optional<BoardAddress> resolve_board(Invocation& invocation);

}  // namespace skerry
