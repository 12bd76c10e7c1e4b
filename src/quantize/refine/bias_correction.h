#pragma once

#include "quantize/place/recipe.h"

namespace skerry::quantization {

/// Empirical bias correction (Nagel and others, 2019). Gives new corrections for the layers'
/// biases, which move the mean of each channel toward the float model's. They are updated after
/// each batch, so a layer is measured with the layers before it already corrected. Each later
/// `iteration`, counted from 0, takes smaller steps.
std::vector<Floats> correct_biases(const Job& job, const Recipe& recipe, Index batches,
                                   int iteration);

}  // namespace skerry::quantization
