#pragma once

// The pixels and the labels of a plan, as C.

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

/// For `inference.h`. Empty if the plan has neither.
std::string metadata_declarations(const FirmwarePlan& plan);

/// For `inference.cpp`.
std::string metadata_definitions(const FirmwarePlan& plan);

}  // namespace skerry::cortex_m
