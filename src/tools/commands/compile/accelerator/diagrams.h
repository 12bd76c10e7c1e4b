#pragma once

#include "core/base/progress.h"
#include "targets/offload/analysis.h"
#include "tools/report/diagram.h"

namespace skerry {

/// Boxes link to the rows of `layers_table` under `anchor`, unless that is empty.
Diagram graph_diagram(const offload::Analysis& analysis, std::string_view anchor);
Diagram subgraph_diagram(const offload::Analysis& analysis, int subgraph, std::string_view anchor);
std::string subgraph_title(const offload::Analysis& analysis, int subgraph);

/// Returns graph.svg and a subgraph_N.svg for each subgraph, by name. A picture that cannot be laid
/// out becomes a .dot file instead, and `progress` is told why.
std::map<std::string, std::string> draw_graphs(const offload::Analysis& analysis,
                                               Progress& progress);

}  // namespace skerry
