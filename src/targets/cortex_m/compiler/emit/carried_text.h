#pragma once

// The pixels and the labels of a plan, as C.

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

/// For `inference.h`. Empty if the plan has neither.
std::string carried_declarations(const Plan& plan);

/// For `inference.cpp`.
std::string carried_definitions(const Plan& plan);

}  // namespace skerry::cortex_m
