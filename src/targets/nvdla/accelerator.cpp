#include "targets/nvdla/accelerator.h"

#include "targets/nvdla/compiler/compiler.h"

namespace skerry::nvdla {
namespace {

offload::CompiledSubnet compile(const offload::Subnet& subnet) {
  const compiler::Schedule schedule = compiler::lower(subnet).schedule;
  try {
    const compiler::Linked linked = compiler::link(schedule);
    return {write(linked.loadable), compiler::estimate(schedule, subnet.layers.size()),
            std::ssize(schedule.constants), linked.tensor_bytes};
  } catch (const Error& error) {
    throw offload::LayerRejected{subnet.layers[subnet.layers.size() / 2].name,
                                 format("its subgraph is cut here, since {}", error.what())};
  }
}

offload::OperatorLimits operator_limits() {
  offload::OperatorLimits limits;
  for (const auto& [name, op] : compiler::operators()) limits[name] = op.limits;
  return limits;
}

}  // namespace

const offload::Accelerator& accelerator() {
  static const offload::Accelerator description = {
      .device = "nvdla",
      .operators = operator_limits(),
      .common_limits = compiler::check_tensors,
      .bits = {8},
      .constraints = {.signed_activations = true, .fallbacks = {{quantization::float_bits, 50}}},
      // NVDLA comes without a CPU. These are assumed, for one small in-order core on the same
      // memory.
      .rates = {.cpu_macs = 1e9, .cpu_bytes = 1e9, .copy_bytes = 0.5e9, .call_seconds = 50e-6},
      .max_subgraphs = 256,  // The hardware sets no limit: each is a file of its own
      .compile = compile,
      .open = emulate,
      .extension = ".nvdla",
      .fixed_point_rule = "nvdla-sdp",
      .caveat =
          "Results come from Skerry's simulator of nv_small, and times from a cost model for 1 GHz "
          "and "
          "1 GB/s. Nothing was run on silicon.",
  };
  return description;
}

}  // namespace skerry::nvdla
