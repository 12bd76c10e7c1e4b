#pragma once

#include "quantize/refine/calibration.h"
#include "quantize/widen/remedies.h"

namespace skerry::quantization {

/// For a model that is not sound: a cheap widening after which `judge` finds it so, with a margin
/// where that costs little. `calibration` has no corrections of its biases.
Widening rescue(const Job& job, const Calibration& calibration, const Standard& standard,
                Judge& judge, PlaceWith place);

}  // namespace skerry::quantization
