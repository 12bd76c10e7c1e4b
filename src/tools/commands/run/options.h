#pragma once

#include "tools/commands/common/options.h"

namespace skerry {

struct RunOptions : ModelOptions {
  std::filesystem::path labels;
  std::optional<Index> top;
  std::filesystem::path output_folder;
};

}  // namespace skerry
