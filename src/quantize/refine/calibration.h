#pragma once

#include "quantize/place/recipe.h"

namespace skerry::quantization {

/// A float network, with what is known of it and the numbers to quantize it by.
struct Calibration {
  /// Accuracy level 0: ranges from minimum to maximum, and weights rounded to the nearest.
  Calibration(Network network, Observations seen);

  Recipe recipe(const Placement& placement, const Constraints& constraints) const {
    return {network, placement, parameters, constraints};
  }

  /// Widens the 16-bit ranges, for samples that reach further than any that were seen.
  void add_headroom();

  /// Widens the ranges that come from fewer than so many values, in both widths, as far as their
  /// functions reach. The fewer, the wider.
  void add_margins(Index fewer_than = max_elements);

  /// Stretches the ranges that clip nothing, and that come from few values, over the held-out
  /// samples too. False if that changes none.
  bool cover_held_out();

  Network network;
  Observations seen;
  Parameters parameters;
  Strings notes;

 private:
  Index with_margins_ = 0;  ///< Ranges from fewer values than this have theirs
};

}  // namespace skerry::quantization
