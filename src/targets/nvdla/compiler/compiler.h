#pragma once

#include "targets/nvdla/compiler/lowering.h"
#include "targets/nvdla/loadable.h"

namespace skerry::nvdla::compiler {

const LayerRules& operators();

/// Checks the limits that every operator has on the formats and sizes of its tensors.
void check_tensors(const Layer& layer);

struct LoweredSubnet {
  Schedule schedule;

  /// Where each layer's result is stored. A layer that is fused with a residual Add has no stored
  /// result.
  std::vector<Feature> results;
};

/// Lowers layers to ops of the engines. Throws `offload::LayerRejected` for one that cannot be
/// lowered where it stands.
LoweredSubnet lower(const offload::Subnet& subnet);

struct Linked {
  Loadable loadable;
  std::vector<int> first_ops;  ///< For each task, the index of its first op in the schedule
  Index tensor_bytes = 0;      ///< The scratch memory, the inputs and the outputs together
};

/// Assigns addresses to the buffers and dependencies to the ops. Throws if the tensors are too many
/// or too large to address.
Linked link(const Schedule& schedule);

/// Builds the dependency graph of one task. The engines run in parallel, and only this graph keeps
/// them from racing.
///
/// The features of `ops` must be resolved. `places` has each buffer's range of the scratch memory,
/// which is empty for other buffers.
std::vector<GraphEntry> order(std::span<const EngineOp> ops, std::span<const IndexRange> places);

// Estimates time and memory traffic. docs/targets/nvdla.md explains the model and gives its error.

/// The clock and the memory bandwidth. The defaults are those of NVIDIA's primer for 64
/// multipliers.
struct System {
  double cycles_per_second = 1e9;
  double ddr_bytes_per_second = 1e9;

  double computing(Index cycles) const { return static_cast<double>(cycles) / cycles_per_second; }
  double moving(Index bytes) const { return static_cast<double>(bytes) / ddr_bytes_per_second; }
};

/// Returns one cost for each of the subnet's `layers`.
std::vector<offload::Cost> estimate(const Schedule& schedule, std::size_t layers,
                                    const System& system = {});

}  // namespace skerry::nvdla::compiler
