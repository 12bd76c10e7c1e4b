#pragma once

#include <functional>

#include "quantize/placement.h"

namespace skerry::quantization {

/// What the readers of a range make of its values, where they all apply one function.
using Response = std::function<double(double)>;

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

/// For each value, the range that covers all that was seen.
std::vector<Range> full_ranges(const Network& network, const Observations& seen);

class Histogram {
 public:
  explicit Histogram(Range range);

  void add(std::span<const float> values);

  /// Adds `max(values, -addends)`.
  void add(std::span<const float> values, std::span<const float> addends);

  /// The 8-bit range of the least squared error after `response`, when an error from clipping
  /// counts `clipping_weight` times as much as one from rounding.
  Range best_range(const Response& response, double clipping_weight,
                   const Constraints& constraints) const;

 private:
  Range range_;
  std::vector<Index> counts_;  ///< Zeros are left out, since every grid holds them exactly
};

}  // namespace skerry::quantization
