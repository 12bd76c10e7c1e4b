#pragma once

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

/// The bytes that a plan takes in a firmware that does nothing else.
struct Footprint {
  Index arena = 0;  ///< With the inputs and outputs
  Index stack = 0;
  Index constants = 0;
  Index code = 0;  ///< Kernels, their arguments, and a start-up

  Index ram() const { return arena + stack; }
  Index flash() const { return constants + code; }
};

/// The deepest kernel, and a caller's own frame.
inline constexpr Index stack_bytes = 512;

Footprint footprint_of(const FirmwarePlan& plan);

/// Of the constants that a call points to.
Index weight_bytes(const FirmwarePlan& plan, const Call& call);

}  // namespace skerry::cortex_m
