#pragma once

#include "targets/cortex_m/compiler/plan/schedule.h"

namespace skerry::cortex_m {

/// A few large images usually set the peak of memory. This runs the layers around that peak a band
/// of lines at a time, so that the images between them never exist whole. The price is that lines
/// which two bands need are computed twice.
///
/// Given `most_bytes` for the arena, it returns the least extra work that fits, or else the
/// smallest arena that it finds. Otherwise it uses bands only if they save a quarter of the arena
/// and 4 KiB, for at most a tenth more multiply-adds.
StepSchedule with_bands(const StepSchedule& schedule, std::optional<Index> most_bytes);

}  // namespace skerry::cortex_m
