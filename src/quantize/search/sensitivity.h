#pragma once

#include "quantize/evaluate/evaluator.h"

namespace skerry::quantization {

/// For each step, the normalized error that it would cause in the outputs if nothing else were
/// quantized. These are estimates from a few samples.
struct Sensitivities {
  std::vector<double> results;  ///< By rounding its results, and any constant but weights
  std::vector<double> weights;  ///< By rounding a layer's weights

  std::vector<double> sums() const;
};

/// `effort` multiplies the time that this may take.
Sensitivities measure_sensitivities(const Job& job, const Recipe& recipe, const Criteria& criteria,
                                    double effort);

}  // namespace skerry::quantization
