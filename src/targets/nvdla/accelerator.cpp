#include "targets/nvdla/accelerator.h"

#include "targets/nvdla/compiler/compiler.h"
#include "targets/nvdla/compiler/cost.h"
#include "targets/nvdla/compiler/link.h"
#include "targets/nvdla/subnet_emulator.h"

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

offload::Accelerator describe() {
  offload::Accelerator nvdla;
  nvdla.device = "nvdla";
  for (const auto& [name, op] : compiler::operators()) nvdla.operators[name] = op.limits;
  nvdla.common_limits = compiler::check_tensors;
  nvdla.bits = {8};
  nvdla.constraints.signed_activations = true;
  nvdla.constraints.fallbacks = {{quantization::float_bits, 50}};
  nvdla.memories = {{"convolution buffer", bank_count * bank_bytes}};
  nvdla.rates = compiler::host_rates();
  nvdla.max_subgraphs = 256;  // The hardware sets no limit: each is a file of its own
  nvdla.compile = compile;
  nvdla.open = emulate;
  nvdla.extension = ".nvdla";
  nvdla.fixed_point_rule = "nvdla-sdp";
  nvdla.caveat =
      "Results come from Skerry's simulator of nv_small, and times from a cost model for 1 GHz and "
      "1 GB/s. Nothing was run on silicon.";
  return nvdla;
}

}  // namespace

const offload::Accelerator& accelerator() {
  static const offload::Accelerator nvdla = describe();
  return nvdla;
}

}  // namespace skerry::nvdla
