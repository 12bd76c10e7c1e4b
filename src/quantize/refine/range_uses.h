#pragma once

#include "quantize/calibrate/histogram.h"
#include "quantize/place/placement.h"

namespace skerry::quantization {

/// How the tensors that share a range are used, which decides how much clipping them costs.
struct RangeUse {
  ActivationFunction activation;  ///< Empty if a reader takes the values as they are

  /// The range is of an input or output of the model, whose extremes the caller cares about.
  bool is_outer = false;

  /// A pool reads it. A mean evens out rounding but not clipping, and a maximum picks the extremes.
  bool is_pooled = false;

  /// If set, the only reader is a Relu of its sum with this value, which is never negative. Values
  /// below minus the addend then have no effect.
  ValueId addend = no_value;
};

/// For each value that owns a range.
std::vector<RangeUse> find_range_uses(const Network& network, const Placement& placement);

}  // namespace skerry::quantization
