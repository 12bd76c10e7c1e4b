#pragma once

#include "targets/cortex_m/compiler/plan/schedule.h"

namespace skerry::cortex_m {

/// Where the buffers of a schedule lie in RAM.
struct Arena {
  /// A buffer or a step's scratch memory, with the steps in which it is needed.
  struct Block {
    Index offset = 0;
    Index bytes = 0;  ///< 0 for constants and unused buffers
    int first = 0;
    int last = 0;
  };
  std::vector<Block> buffers;
  std::vector<Block> scratch;  ///< One for each step
  Index bytes = 0;             ///< Includes `spare_bytes`

  /// The number of bytes in use during each step.
  Ints use() const;
};

enum class Effort {
  apart,  ///< No memory is reused
  quick,
  thorough,  ///< Never larger than `quick`
};

/// Lays the buffers out in as little RAM as it can find. Unlike the host's planner, it lets an
/// output overwrite the part of an input that the step has finished reading. A step over an image
/// then runs forward or backward, whichever keeps it ahead of its own writes.
Arena place_buffers(const StepSchedule& schedule, Effort effort);

/// Turns steps into calls with addresses. The plan's target and name are left unset.
FirmwarePlan link(const StepSchedule& schedule, const Arena& arena);

}  // namespace skerry::cortex_m
