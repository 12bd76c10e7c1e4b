#pragma once

#include <filesystem>
#include <functional>

#include "core/base/function_ref.h"
#include "core/base/progress.h"
#include "core/graph/attributes.h"
#include "core/platform/process/process.h"
#include "tools/devices/ssh/connection.h"

namespace skerry::ssh {

/// Paths are as the user gave them.
struct Command {
  Strings arguments;
  std::vector<std::filesystem::path> inputs;  ///< Files and folders; missing ones are passed over
  bool keeps_inputs = true;                   ///< On the board, for later commands
  GpuUse gpu = GpuUse::none;

  // The board can write nowhere else here.
  std::vector<std::filesystem::path> outputs;  ///< Files, in the order in which they are to come
  std::filesystem::path folder;                ///< May be empty

  /// Throws if that one of `outputs` must not be written.
  std::function<void(const std::filesystem::path&)> check_output;

  /// Replaces the result in `folder` by the files that `fill` writes into the folder it is given.
  std::function<void(FunctionRef<void(const std::filesystem::path&)> fill)> replace_folder;
};

struct Outcome {
  int status = 0;
  Signal signal = Signal::none;  ///< The signal that ended it, or 0
  std::string printed;           ///< Its standard output
};

/// Runs the command on a board, in a mirror of its input files. Its standard error goes to `say` as
/// it arrives, and changed outputs are copied back as the command runs. An interrupt is forwarded
/// to the board, and rethrown here once the command has saved its work.
Outcome run_on_board(const BoardAddress& address, const Command& command, std::string_view version,
                     Progress& progress, FunctionRef<void(std::string_view)> say);

}  // namespace skerry::ssh
