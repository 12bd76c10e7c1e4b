#pragma once

#include <filesystem>

namespace skerry {

/// False also where it cannot be told.
inline bool is_there(const std::filesystem::path& path) {
  std::error_code missing;
  return std::filesystem::exists(path, missing);
}

}  // namespace skerry
