#pragma once

// plan.json holds the whole plan, so that a later Skerry emulates what was compiled, and not what
// it would compile itself.

#include <nlohmann/json_fwd.hpp>

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

std::string plan_text(const FirmwarePlan& plan);
FirmwarePlan plan_from(const Target& target, const nlohmann::ordered_json& json);

}  // namespace skerry::cortex_m
