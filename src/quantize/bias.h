#pragma once

#include "quantize/qdq.h"

namespace skerry::quantization {

/// New corrections for the layers' biases, which bring the mean of each channel toward the float
/// model's. Each layer is measured with those before it already corrected, so none makes up for
/// the same error twice. `rate`, up to 1, is how much of the gap to close.
std::vector<Floats> correct_biases(const Job& job, const Recipe& recipe, Index batches, float rate);

}  // namespace skerry::quantization
