#include "targets/offload/accelerator.h"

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
