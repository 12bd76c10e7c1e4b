#pragma once

#include "quantize/calibrate/weights.h"
#include "quantize/place/placement.h"

namespace skerry::quantization {

/// The numbers that, with a placement, make a quantized model.
struct Parameters {
  // For each value that owns a range.
  std::vector<Range> narrow;  ///< In 8 bits
  std::vector<Range> wide;    ///< In 16 bits

  // For each step.
  std::vector<IntegerWeights> weights;  ///< Of another width than the layer's: round to nearest
  std::vector<Floats> corrections;      ///< To add to the bias; may be empty
};

/// Everything that decides a quantized model.
struct Recipe {
  const Network& network;
  const Placement& placement;
  const Parameters& parameters;
  const Constraints& constraints;

  Grid grid(ValueId id, int bits) const;

  /// That of a layer's first operand. If that is not rounded it is 0, and the bias is in float.
  float input_scale(int step) const;

  /// A layer's weights, at scales that are coarse enough for its bias to fit 32 bits.
  IntegerWeights weights(int step) const;
  Floats bias(int step) const;
};

}  // namespace skerry::quantization
