#pragma once

#include "quantize/place/recipe.h"

namespace skerry::quantization {

/// New corrections for the layers' biases, which bring the mean of each channel toward the float
/// model's. They are updated after each batch, so a layer is measured with those before it
/// already corrected. Each later `iteration`, counted from 0, takes a smaller step.
std::vector<Floats> correct_biases(const Job& job, const Recipe& recipe, Index batches,
                                   int iteration);

}  // namespace skerry::quantization
