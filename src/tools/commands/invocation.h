#pragma once

// The list of commands, and the way from a command line to one's options.

#include <variant>

#include "tools/commands/backends/command.h"
#include "tools/commands/bench/command.h"
#include "tools/commands/demo/command.h"
#include "tools/commands/eval/command.h"
#include "tools/commands/inspect/command.h"
#include "tools/commands/run/command.h"
#include "tools/commands/train/command.h"
#include "tools/devices/device_names.h"
#include "tools/options/command_line.h"

namespace skerry {

/// A command with its options. The help lists the commands in this order.
using Invocation =
    std::variant<RunOptions, EvalOptions, InspectOptions, BenchOptions, QuantizeOptions,
                 TrainOptions, CompileOptions, TargetsOptions, BackendsOptions, DemoOptions>;

Schema schema_of(Invocation& invocation);

/// The schema of every command, for its default options.
const std::vector<Schema>& command_schemas();

/// `words` follow the program's name. Throws `UsageError` or `HelpRequest`.
Invocation parse_invocation(const Strings& words);

/// Null for a command that is fed no data.
ModelOptions* model_options(Invocation& invocation);

/// The board that `--device` names, or nothing if the command runs here. In that case it sets the
/// options' `device`. Throws `UsageError`.
std::optional<BoardAddress> resolve_board(Invocation& invocation);

}  // namespace skerry
