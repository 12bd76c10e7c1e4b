#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "skerry/tensor.h"

namespace skerry {

/// Where samples or their truth come from: a file or a folder, or else an array in the caller's
/// memory, which is read in place.
struct DataPath {
  /// PATH, NAME=PATH or FILE.npz:ARRAY. With `array`, it is only what messages call that.
  std::string text;
  Tensor array;
  std::optional<std::string> input;  ///< The model's input that it feeds, if `text` does not say

  bool empty() const { return text.empty(); }
  bool is_array() const { return array.has_value(); }
};

using DataPaths = std::vector<DataPath>;
using Paths = std::vector<std::filesystem::path>;

}  // namespace skerry
