// Estimates of the work that is left to the chip's own CPU.

#pragma once

#include "targets/offload/accelerator.h"

namespace skerry::offload {

/// The time to convert those values between the CPU's form and the accelerator's.
double copy_seconds(const Rates& rates, const Graph& graph, const ValueIds& values);

/// The layer's time and memory traffic on the chip's CPU, assuming that nothing is cached.
Cost cpu_cost(const Rates& rates, const Layer& layer);

}  // namespace skerry::offload
