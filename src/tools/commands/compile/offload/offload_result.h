#pragma once

// The analyzer: reports on a model that is split between an accelerator and the CPU.

#include <algorithm>

#include "quantize/findings.h"
#include "targets/offload/compiler/plan.h"
#include "tools/commands/bench/result.h"
#include "tools/commands/common/report.h"
#include "tools/commands/inspect/result.h"
#include "tools/commands/quantize/verdict.h"

namespace skerry {

/// Of `compile`, for an accelerator.
struct OffloadResult {
  std::filesystem::path path;    ///< Empty for a model that came as bytes
  std::filesystem::path output;  ///< The folder
  offload::SplitPlan plan;
  Strings files;                                   ///< Those of build/
  std::optional<quantization::Findings> findings;  ///< If it was quantized on the way

  /// Of the emulated outputs against the float model's, on some of the samples.
  std::vector<quantization::OutputFinding> emulated;

  /// One sentence, if the maker's tools take a float copy and pick their own scales. Else empty.
  std::string handover;

  Verdict verdict() const {
    Verdict found = verdict_of(findings, emulated);
    if (std::ranges::none_of(plan.analysis.subgraphs, &offload::SubgraphInfo::is_offloaded))
      found.details.emplace_back("Nothing runs on the accelerator.");
    if (!handover.empty()) found.details.push_back(handover);
    return found;
  }
};

/// Of `inspect --target`, for an accelerator.
struct OffloadFitResult {
  InspectResult model;
  const Target* target = nullptr;
  offload::Analysis analysis;
  bool from_made_up_samples = false;
  std::string problem;  ///< Why there is no `analysis`
};

/// Of `bench` on a folder that was compiled for an accelerator.
struct OffloadBenchResult {
  BenchResult host;  ///< Of the emulation as a whole
  offload::SplitPlan plan;
  offload::HostTimes times;  ///< Medians
  bool lists_layers = false;
};

void write_text(const OffloadResult& result, const Style& style, Sink out);
void write_text(const OffloadFitResult& result, const Style& style, Sink out);
void write_text(const OffloadBenchResult& result, const Style& style, Sink out);

/// That of a compilation names no path and holds no measured time, and so is the same wherever
/// it is written.
void write_json(const OffloadResult& result, Sink out);
void write_json(const OffloadFitResult& result, Sink out);
void write_json(const OffloadBenchResult& result, Sink out);

void write_page(const OffloadResult& result, Page& page);
void write_page(const OffloadFitResult& result, Page& page);
void write_page(const OffloadBenchResult& result, Page& page);

struct GraphPictures {
  /// By name: graph.svg, and subgraph_N.svg for each. One that cannot be laid out is a .dot file.
  std::map<std::string, std::string> files;
  std::string problem;  ///< Why some are .dot files, and the way out
};

GraphPictures draw_graphs(const offload::Analysis& analysis);

}  // namespace skerry
