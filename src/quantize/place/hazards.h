#pragma once

#include "quantize/calibrate/observe.h"

namespace skerry::quantization {

/// What integers would ruin.
struct Hazards {
  Strings reasons;  ///< For each step: why it must stay in float, if it must
  Strings notes;

  /// For each step: whether the samples show nothing of its results' range.
  std::vector<bool> lacks_range;

  /// For each value: whether it could turn negative, and so must not be unsigned. Empty unless the
  /// target chooses between the two.
  std::vector<bool> needs_sign;
};

/// Finds arithmetic on sizes and indices, masks, values that are not finite, and outputs that join
/// parts of very different sizes.
Hazards find_hazards(const Network& network, const Observations& seen,
                     const Constraints& constraints);

/// Marks the results that the samples gave only a handful of values.
void find_scant_ranges(const Network& network, const Observations& seen, Hazards& hazards);

/// Adds what computes after a choice, such as a suppression of boxes. No measure sees its errors.
void keep_choices_in_float(const Network& network, Hazards& hazards);

}  // namespace skerry::quantization
