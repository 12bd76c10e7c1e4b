#pragma once

#include "tools/commands/common/options.h"

namespace skerry {

struct EvalOptions : ModelOptions {
  DataPath truth;  ///< May be empty for a folder of class folders
  std::filesystem::path labels;
  std::string score_output;  ///< Empty to find it
};

Schema schema_of(EvalOptions& options);

}  // namespace skerry
