#pragma once

#include "quantize/findings.h"
#include "targets/cortex_m/compiler/compiler.h"
#include "tools/commands/common/report.h"
#include "tools/commands/inspect/result.h"
#include "tools/report/table.h"

namespace skerry {

struct CompileResult {
  std::filesystem::path path;    ///< Empty for a model that came as bytes
  std::filesystem::path output;  ///< The folder
  cortex_m::CompiledFirmware compiled;
  Strings nodes;                                   ///< Of the model, after quantization
  std::optional<quantization::Findings> findings;  ///< If it was quantized on the way
};

/// Of `inspect --target`.
struct FitResult {
  InspectResult model;
  const Target* target = nullptr;
  cortex_m::CompiledFirmware compiled;
  bool from_made_up_samples = false;
  std::string problem;  ///< Why there is no `compiled`

  bool runs() const { return problem.empty() && compiled.refusals.empty(); }
};

/// Of `bench --device qemu`.
struct QemuResult {
  std::filesystem::path path;
  const Target* target = nullptr;
  std::string machine;
  std::vector<InputShape> inputs;
  Index instructions = 0;
  Index stack_bytes = 0;
  Index ram_bytes = 0;  ///< With the stack
  Index flash_bytes = 0;
  std::vector<std::pair<cortex_m::Call, Index>> steps;  ///< With their instructions
};

struct TargetsResult {};

void write_text(const CompileResult& result, const Style& style, Sink out);
void write_text(const FitResult& result, const Style& style, Sink out);
void write_text(const QemuResult& result, const Style& style, Sink out);
void write_text(const TargetsResult& result, const Style& style, Sink out);

/// That of a compilation names no path, and so is the same wherever it is written.
void write_json(const CompileResult& result, Sink out);
void write_json(const FitResult& result, Sink out);
void write_json(const QemuResult& result, Sink out);
void write_json(const TargetsResult& result, Sink out);

void write_page(const CompileResult& result, Page& page);
void write_page(const FitResult& result, Page& page);
void write_page(const QemuResult& result, Page& page);

// What text and pages have in common.

Table summary_table(const cortex_m::CompiledFirmware& compiled);
Table ports_table(const cortex_m::FirmwarePlan& plan);
Table steps_table(const cortex_m::CompiledFirmware& compiled);
Table steps_table(const QemuResult& result);
Table refusals_table(const std::vector<UnsupportedNode>& refusals);

/// Such as "38.2 KiB", in the unit of data sheets.
std::string kibibytes_text(Index bytes);

inline constexpr const char* instructions_remark =
    "These are instructions under QEMU, which models no pipeline or wait states: not cycles, and "
    "not time.";
inline constexpr const char* made_up_remark =
    "An estimate: the model was quantized to 8 bits on made-up samples. Real ones may widen "
    "layers.";

}  // namespace skerry
