#pragma once

#include "tools/commands/bench/result.h"

namespace skerry {

/// Each layer's median over several profiles of one model, and the sums by operator and kernel.
BenchResult::Breakdown break_down(std::span<const Profile> profiles, double peak_macs);

}  // namespace skerry
