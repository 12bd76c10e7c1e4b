#include "targets/offload/analysis.h"

#include "core/passes/match.h"

namespace skerry::offload {
namespace {

/// The CPU is assumed to compute in float32.
Index float_bytes(const std::vector<Operand>& operands) {
  Index sum = 0;
  for (const Operand& operand : operands) sum += operand ? operand.size() : 0;
  return sum * Index{sizeof(float)};
}

}  // namespace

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

Cost cpu_cost(const Rates& rates, const Layer& layer) {
  if (passes::only_reshapes(layer.op)) return {};
  const Index written = float_bytes(layer.outputs);
  const bool picks = layer.op.is_any_of({Op::Slice, Op::Gather, Op::GatherElements, Op::GatherND});
  const Index read = picks ? written : float_bytes(layer.inputs);
  return {static_cast<double>(layer.macs()) / rates.cpu_macs +
              static_cast<double>(read + written) / rates.cpu_bytes,
          read, written};
}

double copy_seconds(const Rates& rates, const Graph& graph, const ValueIds& values) {
  Index elements = 0;
  for (const ValueId id : values)
    elements += product(graph.values[id].type.dims.value_or(Dims())).value_or(0);
  return static_cast<double>(elements) * sizeof(float) / rates.copy_bytes;
}

}  // namespace skerry::offload
