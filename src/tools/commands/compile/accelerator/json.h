#pragma once

#include "targets/offload/analysis.h"
#include "tools/report/json.h"

namespace skerry {

/// The estimates for the whole model, for its subgraphs and for its layers. `host_seconds` has the
/// emulation's time for each subgraph, or is empty.
Json times_json(const offload::Analysis& analysis, std::span<const double> host_seconds);

/// Those estimates, with the sizes, the inputs and outputs, the fallbacks and the rewrites.
Json analysis_json(const offload::Analysis& analysis);

}  // namespace skerry
