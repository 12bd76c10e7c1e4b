#pragma once

// Finds the steps that must stay in float whatever the measured error is, because integers would
// ruin them on inputs that the samples need not show.

#include "quantize/calibrate/statistics.h"
#include "quantize/model/selection.h"

namespace skerry::quantization {

/// What the placement must leave unquantized or signed.
struct Exclusions {
  Strings reasons;  ///< For each step: why it must stay in float, if it must
  Strings notes;

  /// For each step: whether the samples say nothing about the range of its results.
  std::vector<bool> lacks_range;

  /// For each value: whether it could turn negative, and so must not be unsigned. Empty unless the
  /// target chooses between the two.
  std::vector<bool> needs_sign;
};

/// Excludes arithmetic on sizes and indices, attention masks, values that are not finite, functions
/// near a pole, and outputs that join parts of very different ranges.
Exclusions find_exclusions(const Network& network, const Constraints& constraints);

/// Excludes the steps after a discrete decision, since no metric sees their errors. On a CPU, it
/// also marks the results for which the samples gave too few values to show a range.
void exclude_unmeasured(const Network& network, const Constraints& constraints,
                        Exclusions& exclusions);

/// Warns of each input that is 0 in every sample, since its real range is then unknown, and marks
/// it in `exclusions`. Throws if one looks like the state of a stream. Inputs that the user has
/// denied are ignored.
void check_zero_inputs(const Job& job, const Network& network, const ModelInfo& info,
                       const Selection& selection, Exclusions& exclusions);

}  // namespace skerry::quantization
