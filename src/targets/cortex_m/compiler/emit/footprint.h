#pragma once

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

/// The memory that a plan takes in a firmware that does nothing else, in bytes.
struct Footprint {
  Index arena = 0;  ///< Includes the inputs and outputs
  Index stack = 0;
  Index constants = 0;
  Index code = 0;  ///< The kernels, their arguments, and the start-up code

  Index ram() const { return arena + stack; }
  Index flash() const { return constants + code; }
};

/// Enough stack for the deepest kernel and for the caller's own frame.
inline constexpr Index stack_bytes = 512;

Footprint footprint_of(const FirmwarePlan& plan);

/// The total size of the constants that a call reads.
Index weight_bytes(const FirmwarePlan& plan, const Call& call);

}  // namespace skerry::cortex_m
