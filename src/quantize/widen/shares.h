#pragma once

#include "quantize/judge/judge.h"

namespace skerry::quantization {

/// What each step would do to the outputs if nothing else were quantized, as `Check::damage`
/// counts it. These are estimates from a few samples.
struct OwnDamages {
  std::vector<double> results;  ///< By rounding its results, and any constant but weights
  std::vector<double> weights;  ///< By rounding a layer's weights

  std::vector<double> sums() const;
};

/// `effort` multiplies the time that this may take.
OwnDamages own_damages(const Job& job, const Recipe& recipe, const Observations& seen,
                       const Standard& standard, double effort);

}  // namespace skerry::quantization
