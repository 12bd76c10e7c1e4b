#pragma once

#include <filesystem>

#include "core/base/progress.h"
#include "core/platform/board/board_report.h"
#include "core/runtime/engine.h"
#include "targets/compiled_folder.h"
#include "tools/commands/files/model_files.h"
#include "tools/data/dataset.h"

namespace skerry {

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

}  // namespace skerry
