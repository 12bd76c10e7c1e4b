#pragma once

// Prints the C code for a plan's pixel inputs and labels.

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

/// The part for `inference.h`. It is empty if the plan has neither.
std::string metadata_declarations(const FirmwarePlan& plan);

/// The part for `inference.cpp`.
std::string metadata_definitions(const FirmwarePlan& plan);

}  // namespace skerry::cortex_m
