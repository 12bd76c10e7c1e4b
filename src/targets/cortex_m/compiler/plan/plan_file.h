#pragma once

// plan.json holds all of a plan, so that a later Skerry emulates what was compiled, and not what it
// would compile itself. A change to a kernel's arguments or results needs a new format version.

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

inline constexpr int plan_format_version = 1;

std::string plan_text(const FirmwarePlan& plan);

/// Throws if the text is of a newer format, or is not as `plan_text` wrote it.
FirmwarePlan parse_plan(std::string_view text);

}  // namespace skerry::cortex_m
