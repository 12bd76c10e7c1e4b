#pragma once

#include <optional>

#include "targets/nvdla/sim/event_order.h"

namespace skerry::nvdla::sim {

struct Task {
  int id = 0;
  SimulatedOps ops;
  std::optional<EventOrder> events;  ///< Absent for a task on the CPU
};

/// Reads a task's descriptors. Throws `Error` with the op and the limit that it breaks.
Task load_task(const Loadable& file, int id, Memories& memories);

}  // namespace skerry::nvdla::sim
