#pragma once

#include "targets/offload/accelerator.h"
#include "targets/offload/units.h"

namespace skerry::offload {

/// Why nodes must stay on the CPU, by their names.
using FallbackReasons = std::map<std::string, std::string>;

/// Units that run on one device, without a pause.
struct Part {
  bool is_offloaded = false;
  std::vector<const Unit*> units;
  ValueIds inputs;  ///< Not the constants
  ValueIds outputs;
};

/// It points into itself, and so is never copied.
struct Partition {
  Partition() = default;
  Partition(Partition&&) = default;
  Partition& operator=(Partition&&) = default;

  std::vector<Unit> units;
  Strings reasons;          ///< For each unit: why it is on the CPU, or nothing
  std::vector<Part> parts;  ///< In the order in which they run

  const std::string& reason(const Unit& unit) const { return reasons[&unit - units.data()]; }
};

struct PartitionOptions {
  const Accelerator& accelerator;
  FallbackReasons forced_to_cpu;
  int max_subgraphs = 0;
  bool is_quantized = false;
};

/// Forms as few offloaded subgraphs as can run without waiting for one another, and gives back to
/// the CPU those that are not worth their copies or are over the cap. `graph` is portable.
Partition partition(const Graph& graph, const PartitionOptions& options);

}  // namespace skerry::offload
