#pragma once

#include <string>
#include <string_view>

namespace skerry {

/// Whether the target named in `plan`, the text of a plan.json, writes a file of that name in
/// `build/`. If the text is empty or too damaged to name a target, whether any target does.
bool is_build_file(std::string_view name, std::string_view plan);

/// Whether `contents` is exactly the source file of that name that a microcontroller's plan gives.
bool is_unedited_source(const std::string& name, std::string_view contents, std::string_view plan);

}  // namespace skerry
