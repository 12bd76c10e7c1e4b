#pragma once

#include "quantize/place/recipe.h"

namespace skerry::quantization {

/// Excludes each quantized Softmax whose probabilities rounding would ruin on some of the samples,
/// and the steps that would round them in its place. Returns whether it excluded any.
bool exclude_ruined_softmaxes(const Job& job, const Recipe& recipe, Exclusions& exclusions);

}  // namespace skerry::quantization
