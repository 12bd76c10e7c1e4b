#pragma once

#include "quantize/model/names.h"
#include "quantize/place/hazards.h"

namespace skerry::quantization {

/// Deals with inputs that are 0 in every sample, whose samples show nothing of the real ranges.
/// Throws if one looks like the state of a stream, unless the user has denied it.
void check_zero_inputs(const Job& job, const Network& network, const Observations& seen,
                       const ModelInfo& info, const Chosen& chosen, Hazards& hazards);

}  // namespace skerry::quantization
