#pragma once

// Estimates time and memory traffic. docs/targets/nvdla.md explains the model and gives its error.

#include "targets/nvdla/compiler/schedule.h"
#include "targets/offload/accelerator.h"

namespace skerry::nvdla::compiler {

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
