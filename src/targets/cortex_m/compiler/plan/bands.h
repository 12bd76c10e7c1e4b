#pragma once

#include "targets/cortex_m/compiler/plan/schedule.h"

namespace skerry::cortex_m {

/// Runs layers around the peak of memory a band of lines at a time, so that the images between them
/// are never whole. Lines that two bands need are computed twice.
///
/// With `most_bytes` for the arena, it gives the least extra work that fits, or else the smallest
/// arena that it finds. Without, it takes bands only if they save a quarter of the arena, and 4
/// KiB, for at most a tenth more multiply-adds.
StepSchedule with_bands(const StepSchedule& schedule, std::optional<Index> most_bytes);

}  // namespace skerry::cortex_m
