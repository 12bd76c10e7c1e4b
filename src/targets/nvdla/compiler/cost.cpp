#include "targets/nvdla/compiler/compiler.h"

namespace skerry::nvdla::compiler {
namespace {

/// The assumed overhead of an op: an interrupt, and the register writes for the next one.
constexpr double op_seconds = 5e-6;

/// The assumed time that NVIDIA's runtime takes for each element of a softmax.
constexpr double softmax_seconds = 50e-9;

Index traffic_of(const Feature& feature) { return feature.is_stored() ? feature.traffic() : 0; }

/// The SDP and the PDP process one byte of an atom each cycle, including the unused ones.
offload::Cost cost_of_pass(const EngineOp& op, const System& system) {
  const Index read = traffic_of(op.src) + traffic_of(op.x1) + traffic_of(op.x2);
  const Index written = op.dst.traffic();
  const double seconds =
      op.is<CpuOp>() ? softmax_seconds * static_cast<double>(op.src.layout.channels)
                     : std::max(system.computing(op.src.traffic()), system.moving(read + written));
  return {seconds + op_seconds, read, written};
}

offload::Cost cost_of_convolution(const EngineOp& op, const EngineOp& partner,
                                  const System& system) {
  const auto& conv = std::get<ConvOp>(op.descriptor);
  const WeightLayout weights = {op.dst.layout.channels, conv.kernel_channels, conv.kernel_height,
                                conv.kernel_width};
  // Each cycle multiplies 8 channels by 8 kernels, and those 64 weights take 8 cycles to load.
  const Index cycles = op.dst.layout.surfaces() * op.src.layout.surfaces() * weights.height *
                       weights.width * std::max(op.dst.plane(), atom);
  const Index fetched = conv.weight_reuse ? 0 : op.weights.count;
  const Index streamed = conv.weight_banks >= banks_for(weights, 2 * atom) ? fetched : 0;
  offload::Cost cost = cost_of_pass(partner, system);
  // The input is fetched before the work starts. So are the weights, unless the buffer has room to
  // stream them meanwhile.
  cost.seconds = system.moving(op.src.traffic() + fetched - streamed) +
                 std::max({system.computing(cycles), system.computing(op.dst.traffic()),
                           system.moving(streamed + cost.ddr_read + cost.ddr_written)}) +
                 2 * op_seconds;
  cost.ddr_read += op.src.traffic() + fetched;
  return cost;
}

}  // namespace

std::vector<offload::Cost> estimate(const Schedule& schedule, std::size_t layers,
                                    const System& system) {
  std::vector<offload::Cost> costs(layers);
  for (std::size_t i = 0; i < schedule.ops.size(); ++i) {
    const EngineOp& op = schedule.ops[i];
    costs[op.layer] += op.is<ConvOp>() ? cost_of_convolution(op, schedule.ops[++i], system)
                                       : cost_of_pass(op, system);
  }
  return costs;
}

}  // namespace skerry::nvdla::compiler
