#pragma once

#include "core/base/progress.h"
#include "targets/offload/analysis.h"
#include "targets/offload/compiler/split_plan.h"
#include "tools/commands/compile/target_report.h"
#include "tools/report/diagram.h"
#include "tools/report/json.h"

namespace skerry {

/// What a terminal lists above the table of subgraphs. A page has all of it.
enum class SplitListing {
  subgraphs,  ///< Nothing more
  brief,      ///< Rewrites and fallbacks, summarized if there are many
  decisions,  ///< Every rewrite and fallback
  layers,
};

/// For a benchmark, `host_seconds` has the emulation's time for each subgraph. The JSON then leaves
/// out the keys that do not bear on time.
TargetReport split_report(const offload::SplitPlan& plan, SplitListing listing,
                          const std::optional<std::vector<double>>& host_seconds = {});

// The figures and tables that the text, the JSON and the page of a split model share.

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

/// Boxes link to the rows of `layers_table` under `anchor`, unless that is empty.
Diagram graph_diagram(const offload::Analysis& analysis, std::string_view anchor);
Diagram subgraph_diagram(const offload::Analysis& analysis, int subgraph, std::string_view anchor);
std::string subgraph_title(const offload::Analysis& analysis, int subgraph);

/// Returns graph.svg and a subgraph_N.svg for each subgraph, by name. A picture that cannot be laid
/// out becomes a .dot file instead, and `progress` is told why.
std::map<std::string, std::string> draw_graphs(const offload::Analysis& analysis,
                                               Progress& progress);

}  // namespace skerry
