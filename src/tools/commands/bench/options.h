#pragma once

#include "tools/commands/common/options.h"

namespace skerry {

/// If `inputs` is empty, the model is timed on random values.
struct BenchOptions : ModelOptions {
  std::optional<Index> runs;  ///< In place of `seconds`
  double seconds = 2;
  bool profile = false;
};

Schema schema_of(BenchOptions& options);

}  // namespace skerry
