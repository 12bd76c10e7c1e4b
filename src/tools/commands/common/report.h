#pragma once

// What all commands have in common. A command is a function from its options and a `Progress` to a
// result that converts to `Report`. It throws `Error`. A result holds names as the model or the
// user gave them, and each format escapes them.

#include <functional>
#include <memory>
#include <optional>

#include "tools/commands/common/command_files.h"
#include "tools/commands/files/report_file.h"
#include "tools/report/page.h"
#include "tools/report/style.h"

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
  ReportFile file(options.report, files_read(options));
  if constexpr (requires { options.output; }) file.check_apart(options.output);
  Report report = command(options, progress);
  report.page(file.page());
  file.commit(progress);
  return report;
}

/// The JSON of a result, for a file.
std::string json_text(const auto& result) {
  std::string text;
  write_json(result, [&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace skerry
