#pragma once

#include <optional>
#include <string>

namespace skerry {

/// The cores' worth of time that this process's control groups allow, rounded up, if they set a
/// limit. Reads `/proc` and `/sys` under `root`.
std::optional<int> cpu_quota(const std::string& root = "");

}  // namespace skerry
