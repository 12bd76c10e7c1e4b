#pragma once

#include "targets/cortex_m/compiler/plan/schedule.h"

namespace skerry::cortex_m {

/// Where a program's buffers lie in RAM.
struct Arena {
  /// A buffer or a step's scratch memory, with the steps in which it is needed.
  struct Block {
    Index offset = 0;
    Index bytes = 0;  ///< 0 for a constant, and for what is not used
    int first = 0;
    int last = 0;
  };
  std::vector<Block> buffers;
  std::vector<Block> scratch;  ///< One a step
  Index bytes = 0;             ///< With `spare_bytes`

  /// For each step, the bytes that its blocks cover.
  Ints use() const;
};

enum class Effort {
  apart,  ///< No memory is used twice
  quick,
  thorough,  ///< Never larger than `quick`
};

/// Lets an output take the part of an input that its step is done with. A step over an image runs
/// forward or backward, whichever that needs.
Arena place_buffers(const StepSchedule& schedule, Effort effort);

/// The plan, but for its target and name.
FirmwarePlan link(const StepSchedule& schedule, const Arena& arena);

}  // namespace skerry::cortex_m
