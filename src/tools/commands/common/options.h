#pragma once

// The options that several commands share. Each command has a struct of options, and a function
// `schema_of` that declares them.

#include <filesystem>

#include "core/backend/choice.h"
#include "core/platform/board/board_report.h"
#include "core/runtime/engine.h"
#include "tools/commands/files/model_files.h"
#include "tools/commands/files/output_folder.h"
#include "tools/data/dataset.h"
#include "tools/options/schema.h"

namespace skerry {

/// How the result is shown.
struct DisplayOptions {
  bool json = false;
  std::filesystem::path report;  ///< Empty for no page
};

/// A model, and what to feed it.
struct ModelOptions : DisplayOptions {
  std::filesystem::path model;
  std::span<const std::byte> model_bytes;  ///< If `model` is empty
  int threads = 0;                         ///< 0: one for each usable core
  BackendChoice backend;
  DataPaths inputs;
  DataOptions data;
  Device device = Device::local;

  /// For a command that reads a truth: the output's axis that has a score for each class.
  std::optional<int> class_axis;

  /// `--device` as it was given. Once that is resolved, it is empty unless it names a board.
  std::string board;

  ModelSource source() const { return model.empty() ? ModelSource(model_bytes) : model; }

  /// For the CPU in float32, unless it is given the back end that `backend` has opened.
  EngineOptions engine(const ChosenBackend& chosen = {}) const {
    return {.threads = threads, .precision = chosen.precision, .device = chosen.device};
  }

  /// For a command that reports on its machine only if that is a board.
  std::optional<BoardMonitor> watch_board() const {
    return board.empty() ? std::nullopt : std::optional(BoardMonitor(board));
  }
};

inline constexpr const char* samples_help =
    "Images, arrays (.npy, .npz, .pb, .bin, IDX) or folders of them. NAME=PATH feeds one input of "
    "several, and FILE.npz:ARRAY chooses one array of several";

inline constexpr const char* runnable_help = "An ONNX file, or a folder that `compile` wrote";

/// Adds the operand MODEL.
void add_model(Schema& schema, std::filesystem::path& model, std::string help = "An ONNX file");

void add_shapes(Schema& schema, std::map<std::string, Shape>& shapes);
void add_threads(Schema& schema, int& threads, Scope scope = Scope::no_sweeps);
void add_class_axis(Schema& schema, ModelOptions& options);
void add_json(Schema& schema, DisplayOptions& options);
void add_report(Schema& schema, DisplayOptions& options);

/// Adds `--backend` and `--precision`. Only inference has bf16.
enum class Bf16 { offered, absent };
void add_backend(Schema& schema, BackendChoice& backend, Bf16 bf16);

/// Adds `--shape`, `--json`, `--report` and the options for pixels, but not `--threads`.
void add_shared_options(Schema& schema, ModelOptions& options);

/// Adds what `run`, `eval` and `bench` have: those, `--device` and the back end.
void add_inference_options(Schema& schema, ModelOptions& options);

Field thread_count(int& threads);
Field device_name(std::string& name);

// The files that a command's options name: to keep its outputs off them, and to send them to a
// board.

/// The files and folders that the options name for reading.
Paths paths_read(const Schema& schema);

/// What the command may read. The result refers to `options`.
template <class Options>
  requires requires(Options options) { schema_of(options); }
InputFiles files_read(const Options& options) {
  const auto list = [&options] {
    Options copy = options;  // A schema can set what it refers to
    return paths_read(schema_of(copy));
  };
  return InputFiles(list, options.model);
}

/// On a board: makes the paths lead into the mirror of the client's files.
void relocate(std::filesystem::path& path);
void relocate_paths(const Schema& schema);

}  // namespace skerry
