#pragma once

#include "quantize/place/recipe.h"

namespace skerry::quantization {

/// A float network, with the ranges and weights to quantize it by.
struct Calibration {
  /// Accuracy level 0: ranges from minimum to maximum, and weights rounded to the nearest.
  explicit Calibration(Network observed);

  Recipe recipe(const Placement& placement, const Constraints& constraints) const {
    return {network, placement, table, constraints};
  }

  /// Widens the 16-bit ranges, for samples that reach further than any that were seen.
  void add_headroom();

  /// Adds a margin to each range that comes from fewer than `fewer_than` values, within what its
  /// operator can give. The fewer the values, the larger the margin.
  void add_margins(Index fewer_than = max_elements);

  /// Extends the unclipped ranges that come from few values over the held-out samples too. Returns
  /// whether any changed.
  bool cover_held_out();

  Network network;

  CalibrationTable table;
  Strings notes;

 private:
  Index with_margins_ = 0;  ///< Ranges from fewer values than this already have a margin
};

}  // namespace skerry::quantization
