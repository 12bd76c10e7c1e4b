#pragma once

// What all commands have in common. A command is a function from its options and a `Progress` to a
// result that converts to `Report`. It throws `Error`. A result holds names as the model or the
// user gave them, and each format escapes them.

#include <functional>
#include <memory>
#include <optional>

#include "core/runtime/profile.h"
#include "tools/commands/common/options.h"
#include "tools/commands/common/random_inputs.h"
#include "tools/commands/files/output_folder.h"
#include "tools/report/diagram.h"
#include "tools/report/json.h"
#include "tools/report/page.h"
#include "tools/report/table.h"

namespace skerry {

/// The result of any command, in the three forms that a shell can ask for.
struct Report {
  /// From a struct that has `write_text` and `write_json`, and may have `write_page`.
  template <class Result>
    requires requires(const Result& result, Sink out) { write_json(result, out); }
  Report(Result result) {
    const auto kept = std::make_shared<const Result>(std::move(result));
    text = [kept](const Style& style, Sink out) { write_text(*kept, style, out); };
    json = [kept](Sink out) { write_json(*kept, out); };
    if constexpr (requires(Page& empty) { write_page(*kept, empty); })
      page = [kept](Page& empty) { write_page(*kept, empty); };
  }

  std::function<void(const Style&, Sink)> text;  ///< Tables for a terminal
  std::function<void(Sink)> json;                ///< One object
  std::function<void(Page&)> page;               ///< Fills an empty page
};

/// Calls `command(options, progress)`, and writes its page if the options ask for one. The
/// page's file is opened first, so that a bad path wastes no work.
template <class Command, class Options>
Report perform(const Command& command, const Options& options, Progress& progress) {
  if (options.report.empty()) return command(options, progress);
  std::filesystem::path output;
  if constexpr (requires { options.output; }) output = options.output;
  std::optional<Report> report;
  const auto fill = [&](Page& page) { report.emplace(command(options, progress)).page(page); };
  write_page_file(options.report, files_read(options), output, fill, progress);
  return *report;
}

/// The JSON of a result, for a file.
std::string json_text(const auto& result) {
  std::string text;
  write_json(result, [&](std::string_view piece) { text += piece; });
  return text;
}

// The back end that a command computes on.

/// Opens it, and tells the user which it is, unless they asked for the CPU.
ChosenBackend open_backend(const BackendChoice& choice, Progress& progress,
                           const std::filesystem::path& model = {});

/// Such as "NVIDIA H100, vulkan, fp32". It labels a software driver as emulated.
std::string gpu_text(const ChosenBackend& backend);

/// An object with `backend`, `gpu` and `precision`.
Json backend_json(const ChosenBackend& backend);

/// Beside any time that was measured on a software driver.
inline constexpr const char* emulated_gpu_note =
    "No GPU ran this: a software driver emulated one, so the times say nothing of a real GPU.";

/// How a run is divided between a GPU and the CPU.
struct Placement {
  double gpu_mac_share = 0;
  Index macs = 0;
  std::vector<StepProfile> fallbacks;

  std::string share_text() const;      ///< Such as "99.5%"
  std::string fallbacks_text() const;  ///< Such as "2 steps fall back to the CPU"
  std::string summary() const;         ///< Both

  // These two give a table of the fallbacks and their reasons, if there are any.
  std::string text(const Style& style) const;
  void add_section(Page& page) const;

  /// An object with `gpu_mac_share` and `fallbacks`.
  Json json() const;
};

Placement placement_of(std::span<const StepProfile> steps);

// The conditions under which a command ran, as text, JSON and parts of a page.

/// How much of one input's data lay outside the range that a quantized model can represent.
struct ClippedInput {
  std::string input;
  double share = 0;

  /// The range, after any arithmetic that the model does on the input before it quantizes it.
  double low = 0;
  double high = 0;
};

/// What a reader must know to judge the results of `run` or `eval`.
struct RunConditions {
  std::vector<ClippedInput> clipped;        ///< Empty unless the model is quantized
  const Target* emulated_target = nullptr;  ///< Null unless the model is a compiled folder
  Device device = Device::local;
  ChosenBackend backend;
  std::optional<BoardReport> board;  ///< Absent unless the command ran on a board

  /// Lines to end a command's text with.
  std::string text(const Style& style) const;

  /// An object with a key for each condition that applies, or null if none does.
  Json json() const;

  /// Adds the notes that open a page. The board has a section of its own: see `add_board`.
  void add_notes(Page& page) const;
};

/// A table to end a command's text with. It is empty on the user's own machine, unless the program
/// runs under an emulator.
std::string board_text(const BoardReport& board, const Style& style);
Json json_of(const BoardReport& board);
void add_board(Page& page, const BoardReport& board);

// The parts of a report that describe a model, for the commands that share them.

/// The name, type and shape of an input or an output.
Json value_json(const ValueInfo& value);
Json input_json(const InputShape& input);

/// Adds a row for each input to a table of two columns.
void add_inputs(Table& table, const char* title, const std::vector<InputShape>& inputs);

/// Adds the next step's box to a drawing of a plan. `layers` has a row for each step: the box's
/// tooltip repeats that row, and the box links to it.
void add_step(Diagram& diagram, const StepProfile& step, const Table& layers, std::string detail,
              double share);

/// Adds two sections: the drawing, and the table of its layers.
void add_layers(Page& page, const Diagram& diagram, const Table& layers, std::string_view remark);

}  // namespace skerry
