#pragma once

// The search for `--bits auto`, which moves layers to the target's fallback formats until the model
// is acceptable. It ranks the possible promotions and bisects that list. Sensitivities are
// estimates, so they only order the list, and real runs decide how much of it is taken.

#include "quantize/refine/calibration.h"
#include "quantize/search/promotions.h"

namespace skerry::quantization {

/// A cheap widening with which `evaluator` finds the model acceptable, with a margin where that
/// costs little. `calibration` must have no bias corrections.
Widening search_fallbacks(const Job& job, const Calibration& calibration, const Criteria& criteria,
                          Evaluator& evaluator, PlaceWith place);

}  // namespace skerry::quantization
