#pragma once

// What the analyzer's text, JSON and pages have in common.

#include "tools/commands/compile/offload/offload_result.h"
#include "tools/report/diagram.h"
#include "tools/report/table.h"

namespace skerry {

/// A node that runs on the CPU.
struct Fallback {
  std::string name;
  std::string op;
  std::string reason;
};

std::vector<Fallback> fallbacks_of(const offload::Analysis& analysis);

/// Of one run on the chip.
struct Estimate {
  std::optional<Index> batch;  ///< Absent if the shapes do not tell; a run is then one frame
  offload::Cost total;
  double accelerator_seconds = 0;
  double cpu_seconds = 0;
  double copy_seconds = 0;
  std::optional<double> frames_per_second;  ///< Absent if there is nothing to compute
};

/// What the figures of a run are for, such as "an image" or "a batch of 4".
std::string run_text(const Estimate& estimate);

/// Absent if quantization was off.
std::optional<Estimate> estimate_of(const offload::Analysis& analysis);

Index macs_of(const offload::Analysis& analysis);
Index offloaded_subgraphs(const offload::Analysis& analysis);

/// What a reader must know to judge the figures, a line each.
Strings caveats(const Target& target, const offload::Analysis& analysis);

/// Two columns, to which a report may add rows.
Table summary_table(const Target& target, const offload::Analysis& analysis);
void add_host_times(Table& summary, const OffloadBenchResult& result);
void add_fidelity(Table& summary, const OffloadResult& result);

/// `host` may be null.
Table subgraphs_table(const offload::Analysis& analysis, const offload::HostTimes* host);
Table ports_table(const offload::Analysis& analysis);
Table layers_table(const offload::Analysis& analysis);

/// A terminal must not cut a reason short, while a page has to wrap it.
Table fallbacks_table(const std::vector<Fallback>& fallbacks,
                      Table::Fit reasons = Table::Fit::left);
Table rewrites_table(const offload::Analysis& analysis);

/// Such as "1x3x224x224 int8".
std::string tensor_text(const offload::Port& port);

/// Such as "12.3 MB", always in that unit.
std::string megabytes_text(Index bytes);

/// Boxes link to the rows of `layers_table` under `anchor`, unless that is empty.
Diagram graph_diagram(const offload::Analysis& analysis, std::string_view anchor);
Diagram subgraph_diagram(const offload::Analysis& analysis, int subgraph, std::string_view anchor);
std::string subgraph_title(const offload::Analysis& analysis, int subgraph);

inline constexpr const char* host_remark =
    "Host times are those of the emulation on this machine, and say nothing of the chip's.";

}  // namespace skerry
