#pragma once

#include "quantize/calibrate/ranges.h"
#include "quantize/place/placement.h"

namespace skerry::quantization {

/// What is known of the tensors that share a range, beside their values.
struct RangeUse {
  Response response;  ///< Empty if a reader takes the values as they are

  /// The range is of an input or output of the model, whose extremes the caller cares about.
  bool is_outer = false;

  /// A pool reads it. A mean evens out rounding but not clipping, and a maximum picks the extremes.
  bool is_pooled = false;

  /// All that reads it is the Relu of its sum with this value, which is not negative. So below
  /// minus that it has no effect.
  ValueId addend = no_value;
};

/// For each value that owns a range.
std::vector<RangeUse> find_range_uses(const Network& network, const Placement& placement,
                                      const Observations& seen);

}  // namespace skerry::quantization
