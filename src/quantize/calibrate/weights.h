#pragma once

#include "core/platform/thread_pool.h"
#include "quantize/model/steps.h"

namespace skerry::quantization {

/// A layer's weights as symmetric integers.
struct IntegerWeights {
  int bits = 0;
  Tensor steps;   ///< int8 or int16, in the shape of the float weights
  Floats scales;  ///< One for each channel, even if they are all the same
};

/// Second moments of what a layer's weights multiply. The columns of each group are cut into
/// blocks, and only products within a block are kept.
struct Moments {
  Index block = 0;
  Floats sums;     ///< [groups][blocks][block][block]
  Index rows = 0;  ///< How many patches were summed
};

/// Rounds each weight to the nearest. No scale is less than its entry of `least_scales`, if given.
IntegerWeights round_to_nearest(const Layer& layer, int bits, const Constraints& constraints,
                                std::span<const double> least_scales = {});

/// Rounds one weight after another, and lets those still to come make up for each one's error, as
/// far as their inputs are correlated. `moments` is used up.
IntegerWeights round_with_feedback(const Layer& layer, int bits, const Constraints& constraints,
                                   Moments moments, ThreadPool& pool);

/// The floats that `weights` stand for.
Tensor dequantize(const Layer& layer, const IntegerWeights& weights);

}  // namespace skerry::quantization
