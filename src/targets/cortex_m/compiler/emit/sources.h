#pragma once

#include <map>

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

/// The files of `build/`, by name.
std::map<std::string, std::string> sources_of(const FirmwarePlan& plan);

/// `inference.h`, which is all that a firmware includes.
std::string header_of(const FirmwarePlan& plan);
std::string example_source(const FirmwarePlan& plan);

/// The comment that each C file starts with.
std::string banner(const FirmwarePlan& plan, std::string_view purpose);

/// The code for the plan's pixel inputs and labels in `inference.h`. Empty if it has neither.
std::string metadata_declarations(const FirmwarePlan& plan);

/// The same for `inference.cpp`.
std::string metadata_definitions(const FirmwarePlan& plan);

}  // namespace skerry::cortex_m
