#pragma once

// The figures and tables that the text, the JSON and the page of a split model share.

#include "targets/offload/analysis.h"
#include "tools/commands/compile/target_report.h"
#include "tools/report/json.h"

namespace skerry {

/// The nodes that run on the CPU, each with the reason.
std::vector<UnsupportedNode> fallbacks_of(const offload::Analysis& analysis);

/// The estimated cost of one run on the chip.
struct RunEstimate {
  std::optional<Index> batch;  ///< Absent if the shapes do not tell; a run is then one frame
  offload::Cost total;
  double accelerator_seconds = 0;
  double cpu_seconds = 0;
  double copy_seconds = 0;
  std::optional<double> frames_per_second;  ///< Absent if there is nothing to compute
};

/// Absent if quantization was off.
std::optional<RunEstimate> estimate_of(const offload::Analysis& analysis);

/// What one run processes, such as "an image" or "a batch of 4".
std::string run_text(const RunEstimate& estimate);

Index macs_of(const offload::Analysis& analysis);
Index offloaded_subgraphs(const offload::Analysis& analysis);

void add_summary(Table& table, const Target& target, const offload::Analysis& analysis);

/// `host_seconds` has the emulation's time for each subgraph, or is empty.
Table subgraphs_table(const offload::Analysis& analysis, std::span<const double> host_seconds);
Table ports_table(const offload::Analysis& analysis);
Table layers_table(const offload::Analysis& analysis);
Table rewrites_table(const offload::Analysis& analysis);

/// Groups the fallbacks by operator and reason, the most frequent first.
Table reasons_table(const std::vector<UnsupportedNode>& fallbacks);

/// Such as "1x3x224x224 int8".
std::string tensor_text(const offload::Port& port);

/// Such as "12.3 MB", always in that unit.
std::string megabytes_text(Index bytes);

/// The estimates for the whole model, for its subgraphs and for its layers. `host_seconds` has the
/// emulation's time for each subgraph, or is empty.
Json times_json(const offload::Analysis& analysis, std::span<const double> host_seconds);

/// Those estimates, with the sizes, the inputs and outputs, the fallbacks and the rewrites.
Json analysis_json(const offload::Analysis& analysis);

}  // namespace skerry
