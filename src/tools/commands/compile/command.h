#pragma once

#include "quantize/findings.h"
#include "targets/target.h"
#include "tools/commands/compile/target_report.h"
#include "tools/commands/quantize/command.h"
#include "tools/commands/quantize/findings.h"

namespace skerry {

/// `output` is the folder. The samples are needed only for a float model.
struct CompileOptions : QuantizeOptions {
  const Target* target = nullptr;
  std::string name;  ///< For the code's identifiers; by default that of the model's file
  Budget budget;
  bool keeps_float = false;
  std::optional<int> max_subgraphs;  ///< On an accelerator
};

/// Of `skerry targets`.
struct TargetsOptions : DisplayOptions {};

Schema schema_of(CompileOptions& options);
Schema schema_of(TargetsOptions& options);

/// Adds `--target` and its limits, which `inspect` has too.
void add_target_options(Schema& schema, CompileOptions& options);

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

/// Compiles a model for any target, into a folder that replaces an earlier compilation.
CompileResult compile(const CompileOptions& options, Progress& progress);

}  // namespace skerry
