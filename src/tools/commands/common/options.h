#pragma once

#include <filesystem>

#include "core/base/progress.h"
#include "core/runtime/engine.h"
#include "tools/commands/common/results.h"
#include "tools/commands/files/model_files.h"
#include "tools/data/dataset.h"

// One function for each command. docs/cli.md says what each does. All throw `Error`.

namespace skerry {

/// Where a command runs.
enum class Device { local, qemu };

/// A model, and what to feed it.
struct ModelOptions {
  std::filesystem::path model;
  std::span<const std::byte> model_bytes;  ///< If `model` is empty
  int threads = 0;                         ///< 0: one for each usable core
  Precision precision = Precision::f32;
  std::vector<std::string> inputs;  ///< Each a PATH or NAME=PATH
  DataOptions data;
  Device device = Device::local;

  /// For a command that reads a truth: the output's axis that has a score for each class.
  std::optional<int> class_axis;

  /// The user's name for the board that this runs on, for reports. Empty on their own machine.
  std::string board;

  ModelSource source() const { return model.empty() ? ModelSource(model_bytes) : model; }
  EngineOptions engine() const { return {.threads = threads, .precision = precision}; }

  /// For a command that reports on its machine only if that is a board.
  std::optional<BoardMonitor> watch_board() const {
    return board.empty() ? std::nullopt : std::optional(BoardMonitor(board));
  }
};

struct RunOptions : ModelOptions {
  std::filesystem::path labels;
  std::optional<Index> top;
  std::filesystem::path output_folder;
};

struct EvalOptions : ModelOptions {
  std::filesystem::path truth;  ///< May be empty for a folder of class folders
  std::filesystem::path labels;
  std::string score_output;  ///< Empty to find it
};

struct InspectOptions {
  std::filesystem::path model;
  std::map<std::string, Shape> shapes;
  int threads = 1;  ///< That the memory is worked out for; 0: one for each usable core
};

/// Without `inputs`, they are random.
struct BenchOptions : ModelOptions {
  std::optional<Index> runs;  ///< In place of `seconds`
  double seconds = 2;
  bool profile = false;
};

RunResult run(const RunOptions& options, Progress& progress);
EvalResult eval(const EvalOptions& options, Progress& progress);
InspectResult inspect(const InspectOptions& options);
BenchResult bench(const BenchOptions& options, Progress& progress);

}  // namespace skerry
