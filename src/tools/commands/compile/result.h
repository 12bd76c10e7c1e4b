#pragma once

#include "quantize/findings.h"
#include "tools/commands/common/report.h"
#include "tools/commands/compile/target_report.h"
#include "tools/commands/quantize/verdict.h"

namespace skerry {

struct CompileResult {
  std::filesystem::path path;    ///< Empty for a model that came as bytes
  std::filesystem::path output;  ///< The folder
  TargetReport report;

  std::optional<quantization::Findings> findings;  ///< Absent unless this command quantized it

  /// The emulated outputs against the given model's, if the toolchain compared them.
  std::vector<quantization::OutputFinding> emulated;

  Strings remarks;        ///< Sentences that the toolchain adds to the verdict
  bool has_page = false;  ///< Whether the folder holds a report.html

  Verdict verdict() const;
};

/// The JSON names no path and holds no measured time, so it is the same wherever it is written.
void write_json(const CompileResult& result, Sink out);
void write_text(const CompileResult& result, const Style& style, Sink out);
void write_page(const CompileResult& result, Page& page);

/// The result of `skerry targets`.
struct TargetsResult {};

void write_json(const TargetsResult& result, Sink out);
void write_text(const TargetsResult& result, const Style& style, Sink out);

}  // namespace skerry
