#pragma once

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

/// The files of cortex_m/kernels that a plan needs, by their stems, such as "conv" and "window".
/// Each comes after those that it includes.
Strings parts_needed(const FirmwarePlan& plan);
bool needs_part(const FirmwarePlan& plan, std::string_view part);

/// The functions of those files that the linker sees.
Strings exported_functions(const FirmwarePlan& plan);

/// Joins the headers or the sources of those files, as `suffix` says, without the code for other
/// extensions.
std::string runtime_text(const FirmwarePlan& plan, std::string_view suffix);

}  // namespace skerry::cortex_m
