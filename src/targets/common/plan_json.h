#pragma once

// What the plan.json of all targets share. Only their readers and writers include this, since it is
// slow to compile.

#include <nlohmann/json.hpp>

#include "core/base/dtype.h"

namespace skerry::plan_json {

using Json = nlohmann::ordered_json;

inline constexpr const char* damaged = "it is damaged or was edited; compile the model again";

/// With a checksum, and a line for each item of a list.
std::string sealed(const Json& plan);

/// Throws if the text is of a format after `newest`, or is not as `sealed` wrote it. Spaces and
/// line ends do not count.
Json unsealed(std::string_view text, int newest);

DType dtype_named(const std::string& name);

}  // namespace skerry::plan_json
