#pragma once

#include "core/ops/lowered/integers.h"

namespace skerry::gpu {

/// An `ops::IntegerConv` whose weights are words of four signed bytes, in the order that its kernel
/// reads. Two int32 terms for each filter follow them: first the sums of the weights less their
/// zero point, and then the zero points.
struct SignedIntegerConv : ops::IntegerConv {
  bool is_depthwise() const {
    return geometry.filter.groups > 1 && geometry.filter.in_channels == 1;
  }

  bool has_zero_points = false;  ///< As signed bytes, some filter's is not 0
};

}  // namespace skerry::gpu
