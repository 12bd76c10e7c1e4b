#pragma once

#include "targets/offload/accelerator.h"
#include "targets/offload/units.h"

namespace skerry::offload {

/// Maps the name of each node that must run on the CPU to the reason.
using FallbackReasons = std::map<std::string, std::string>;

/// A run of consecutive units on one device.
struct Part {
  bool is_offloaded = false;
  std::vector<const Unit*> units;
  ValueIds inputs;  ///< Constants are not listed
  ValueIds outputs;
};

/// Its parts point into `units`, so it can be moved but not copied.
struct Partition {
  Partition() = default;
  Partition(Partition&&) = default;
  Partition& operator=(Partition&&) = default;

  std::vector<Unit> units;
  Strings reasons;          ///< For each unit, why it is on the CPU; empty if it is not
  std::vector<Part> parts;  ///< In the order in which they run

  const std::string& reason(const Unit& unit) const { return reasons[&unit - units.data()]; }
};

struct PartitionOptions {
  const Accelerator& accelerator;
  FallbackReasons forced_to_cpu;
  int max_subgraphs = 0;
  bool is_quantized = false;
};

/// Forms as few offloaded subgraphs as the dependencies allow. It then moves back to the CPU those
/// that are not worth their copies or that exceed the cap. `graph` must be portable.
Partition partition(const Graph& graph, const PartitionOptions& options);

/// Returns why the accelerator cannot run the unit, or an empty string if it can. Unless
/// `is_quantized`, float tensors are accepted, since the model is still to be quantized.
std::string unsupported_reason(const Accelerator& accelerator, const Unit& unit, bool is_quantized);

}  // namespace skerry::offload
