#pragma once

#include "quantize/search/cost_model.h"
#include "quantize/search/sensitivity.h"

namespace skerry::quantization {

/// Gives one step's results, or its weights, more bits.
struct Promotion {
  int step;
  bool of_weights;
  int bits;

  void apply(Widening& widening) const;
};

using PlaceWith = FunctionRef<Placement(const Widening&)>;

/// All promotions to `bits` that `base` has not made yet. The first remove the most error for what
/// they add to the time and the size.
std::vector<Promotion> rank_promotions(const Network& network, const QuantizerConfig& settings,
                                       int bits, const Widening& base,
                                       const Sensitivities& sensitivities, const CostModel& costs,
                                       PlaceWith place);

}  // namespace skerry::quantization
