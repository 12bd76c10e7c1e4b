#pragma once

#include "tools/commands/common/options.h"

namespace skerry {

struct RunOptions : ModelOptions {
  static constexpr Index default_top = 5;

  std::filesystem::path labels;
  std::optional<Index> top;
  std::filesystem::path output_folder;
};

Schema schema_of(RunOptions& options);

}  // namespace skerry
