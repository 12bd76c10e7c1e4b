#pragma once

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

/// The parts of src/targets/cortex_m/kernels that a plan's kernels need, such as "conv" and
/// "window", each after those that it includes.
Strings parts_needed(const FirmwarePlan& plan);
bool needs_part(const FirmwarePlan& plan, std::string_view part);

/// The functions that those parts declare, which the linker sees.
Strings exported_functions(const FirmwarePlan& plan);

/// Their headers, or their sources, as one text. It has no code for another extension.
std::string runtime_text(const FirmwarePlan& plan, std::string_view suffix);

}  // namespace skerry::cortex_m
