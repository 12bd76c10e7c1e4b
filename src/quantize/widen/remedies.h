#pragma once

#include "quantize/place/costs.h"
#include "quantize/widen/shares.h"

namespace skerry::quantization {

/// Gives one step's results, or its weights, a width.
struct Remedy {
  int step;
  bool of_weights;
  int bits;

  void apply(Widening& widening) const;
};

using PlaceWith = FunctionRef<Placement(const Widening&)>;

/// Every remedy of that width that `base` leaves to take. The first remove the most damage for
/// what they add to the time and the size.
std::vector<Remedy> rank_remedies(const Network& network, const Settings& settings, int bits,
                                  const Widening& base, const OwnDamages& damages,
                                  const CostModel& costs, PlaceWith place);

}  // namespace skerry::quantization
