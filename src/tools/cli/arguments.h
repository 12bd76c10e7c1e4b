#pragma once

#include <variant>

#include "tools/commands/bench/options.h"
#include "tools/commands/compile/command.h"
#include "tools/commands/demo/command.h"
#include "tools/commands/eval/options.h"
#include "tools/commands/inspect/options.h"
#include "tools/commands/run/options.h"
#include "tools/commands/train/options.h"

namespace skerry::cli {

/// The command line makes no sense, whatever the files hold.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// What `--help` and `--version` ask for.
struct Message {
  std::string text;
};

struct Invocation {
  std::variant<Message, RunOptions, EvalOptions, FitOptions, BenchOptions, QuantizeOptions,
               TrainOptions, CompileOptions, TargetsResult, DemoOptions>
      command;
  bool json = false;
  bool keeps_data = false;       ///< On the board that trains
  std::filesystem::path report;  ///< Empty for none
};

/// Of all but the program's name. Throws `UsageError`.
Invocation parse_arguments(const Strings& arguments);

}  // namespace skerry::cli
