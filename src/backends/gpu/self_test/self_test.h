#pragma once

// A driver with a fault gives wrong numbers, not an error. So before a device's first use, a small
// graph of each family of kernels runs on it, and on the CPU's plain kernels.

#include "backends/gpu/launch/device.h"
#include "backends/gpu/self_test/families.h"

namespace skerry::gpu {

/// How the device's results for that family are wrong. Empty if they are right.
std::string wrong_results(Device& device, const KernelFamily& family, Precision precision);

/// Why the device is refused, with the way out; empty if it passes. With `f32` this tests every
/// family, and otherwise the matrix units for that precision. A pass is kept on disk, and holds
/// until the device, its driver, its compiler or Skerry changes.
std::string self_test(Device& device, Precision precision);

}  // namespace skerry::gpu
