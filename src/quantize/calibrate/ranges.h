#pragma once

#include <functional>

#include "quantize/calibrate/grid.h"

namespace skerry::quantization {

/// What the readers of a range make of its values, where they all apply one function.
using Response = std::function<double(double)>;

/// Of the values that share a range, to choose where it clips.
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
