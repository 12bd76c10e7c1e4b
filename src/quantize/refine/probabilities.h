#pragma once

#include "quantize/place/recipe.h"

namespace skerry::quantization {

/// Rounds each quantized Softmax's results for some of the samples. One that this ruins becomes a
/// hazard, as do the steps that would round its results in its place. False if there is none.
bool find_ruined_probabilities(const Job& job, const Recipe& recipe, Hazards& hazards);

}  // namespace skerry::quantization
