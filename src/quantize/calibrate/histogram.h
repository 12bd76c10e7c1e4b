#pragma once

// Range selection by mean squared error. A narrower range rounds more finely but clips more, so a
// histogram of the values estimates both errors for each candidate. The error is measured after the
// activation function that reads the tensor, since nothing is lost by clipping where that is flat.

#include <functional>

#include "quantize/model/range.h"

namespace skerry::quantization {

/// The function that all readers of a range apply to its values. Empty for the identity.
using ActivationFunction = std::function<double(double)>;

/// A histogram of the values that share one range.
class Histogram {
 public:
  explicit Histogram(Range range);

  void add(std::span<const float> values);

  /// Adds `max(values, -addends)`.
  void add(std::span<const float> values, std::span<const float> addends);

  /// The 8-bit range with the least squared error after `activation`. An error from clipping counts
  /// `clipping_weight` times as much as one from rounding.
  Range best_range(const ActivationFunction& activation, double clipping_weight,
                   const Constraints& constraints) const;

 private:
  Range range_;
  std::vector<Index> counts_;  ///< Without the zeros, which are always quantized exactly
};

}  // namespace skerry::quantization
