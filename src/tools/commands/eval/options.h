#pragma once

#include "tools/commands/common/options.h"

namespace skerry {

struct EvalOptions : ModelOptions {
  std::filesystem::path truth;  ///< May be empty for a folder of class folders
  std::filesystem::path labels;
  std::string score_output;  ///< Empty to find it
};

}  // namespace skerry
