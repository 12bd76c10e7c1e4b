#pragma once

#include "quantize/refine/refine.h"

namespace skerry::quantization {

/// The estimated cost of one step, or of a model.
struct Cost {
  double time = 0;   ///< In the time of a multiply-add in 8 bits
  double bytes = 0;  ///< Of weights and tables
};

/// Estimates the time and size of a network's steps under any placement.
class CostModel {
 public:
  CostModel(const Network& network, const Constraints& constraints);

  Cost of(const Placement& placement, int step) const;
  Cost of(const Placement& placement) const;

 private:
  const Network& network_;
  const Constraints& constraints_;
  std::vector<double> work_;     ///< For each step, its time in 8 bits
  std::vector<double> weights_;  ///< For each step, the number of its weights
};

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

using PlaceWith = FunctionRef<Placement(const Widening&)>;

// The search for `--bits auto`, which moves layers to the target's fallback formats until the model
// is acceptable. It ranks the possible promotions and bisects that list. Sensitivities are
// estimates, so they only order the list, and real runs decide how much of it is taken.

/// A cheap widening with which `evaluator` finds the model acceptable, with a margin where that
/// costs little. `calibration` must have no bias corrections.
Widening search_fallbacks(const Job& job, const Calibration& calibration, const Criteria& criteria,
                          Evaluator& evaluator, PlaceWith place);

// The search for `--bits mixed`, which widens few layers to 16 bits to meet the user's goal. It
// sorts the steps by sensitivity, bisects for the shortest sufficient prefix, and then tries some
// of those steps in 8 bits again. The result need not be the smallest set.

/// How `errors` miss the goal of `Bits::mixed`, in words. Empty if they meet it.
std::string shortfall(const ModelErrors& errors, const QuantizerConfig& settings);

/// The steps to widen in a model that misses its goal in 8 bits. `trial` evaluates a choice of
/// steps. Throws if even all of them are not enough.
std::vector<int> search_mixed_precision(const QuantizerConfig& settings,
                                        const std::vector<double>& sensitivities,
                                        FunctionRef<ModelErrors(std::span<const int>)> trial);

}  // namespace skerry::quantization
