#include "targets/offload/analysis.h"

namespace skerry::offload {

double Analysis::offloaded_share() const {
  std::array<double, 2> macs = {};
  std::array<double, 2> counts = {};
  for (const LayerInfo& layer : layers) {
    const int side = subgraphs[layer.subgraph].is_offloaded() ? 1 : 0;
    macs[side] += static_cast<double>(layer.macs);
    counts[side] += 1;
  }
  const auto [cpu, offloaded] = macs[0] + macs[1] > 0 ? macs : counts;
  return offloaded > 0 ? offloaded / (cpu + offloaded) : 0;
}

Cost Analysis::total() const {
  Cost sum = {.seconds = copy_seconds()};
  for (const SubgraphInfo& subgraph : subgraphs) sum += subgraph.cost;
  return sum;
}

double Analysis::copy_seconds() const {
  double sum = 0;
  for (const SubgraphInfo& subgraph : subgraphs) sum += subgraph.copy_seconds();
  return sum;
}

}  // namespace skerry::offload
