#pragma once

#include <span>
#include <vector>

#include "core/base/shape.h"

namespace skerry {

/// Memory that is needed from step `first` to step `last`, both included.
struct Block {
  Index size = 0;
  int first = 0;
  int last = 0;

  /// An earlier block whose memory this one may take, if that one's last step is this one's first.
  int may_overwrite = -1;
};

struct MemoryPlan {
  std::vector<Index> offsets;  ///< One a block
  Index size = 0;
};

/// Places blocks in one arena, so that no two that are needed at once overlap.
MemoryPlan plan_memory(std::span<const Block> blocks, Index alignment);

}  // namespace skerry
