#pragma once

#include "tools/commands/common/options.h"

namespace skerry {

/// Without `inputs`, they are random.
struct BenchOptions : ModelOptions {
  std::optional<Index> runs;  ///< In place of `seconds`
  double seconds = 2;
  bool profile = false;
};

}  // namespace skerry
