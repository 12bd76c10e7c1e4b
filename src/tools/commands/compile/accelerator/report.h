#pragma once

#include "targets/offload/compiler/split_plan.h"
#include "tools/commands/compile/target_report.h"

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
                          std::optional<std::vector<double>> host_seconds = {});

}  // namespace skerry
