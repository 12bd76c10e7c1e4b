#pragma once

#include <string>
#include <string_view>

namespace skerry {

/// Whether the target that a plan.json names writes a file of that name in `build/`. If the text
/// names none, as an empty or damaged one may, whether any target does.
bool is_build_file(std::string_view name, std::string_view plan);

/// Whether `contents` is exactly the source file of that name that a microcontroller's plan gives.
bool is_unedited_source(const std::string& name, std::string_view contents, std::string_view plan);

}  // namespace skerry
