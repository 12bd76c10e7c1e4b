#pragma once

// The CPU's units for each instruction set include this header, so it may hold no inline code.

#include <cstdint>

namespace skerry {

using Index = std::int64_t;

/// How a window slides along one axis.
struct WindowAxis {
  Index size = 1;  ///< Of the input
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index pad_begin = 0;
  Index pad_end = 0;
  Index out = 1;
};

}  // namespace skerry
