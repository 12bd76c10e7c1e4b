#pragma once

#include "quantize/model/selection.h"
#include "quantize/place/exclusions.h"

namespace skerry::quantization {

/// Warns of each input that is 0 in every sample, since its real range is then unknown, and marks
/// it in `exclusions`. Throws if one looks like the state of a stream. Inputs that the user has
/// denied are ignored.
void check_zero_inputs(const Job& job, const Network& network, const Statistics& stats,
                       const ModelInfo& info, const Selection& selection, Exclusions& exclusions);

}  // namespace skerry::quantization
