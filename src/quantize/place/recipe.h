#pragma once

#include "quantize/calibrate/weights.h"
#include "quantize/place/placement.h"

namespace skerry::quantization {

/// The calibrated numbers that, with a placement, define a quantized model.
struct CalibrationTable {
  // For each value that owns a range.
  std::vector<Range> ranges8;   ///< For 8 bits
  std::vector<Range> ranges16;  ///< For 16 bits

  // For each step.
  std::vector<QuantizedWeights> weights;  ///< Ignored unless they have the layer's width
  std::vector<Floats> corrections;        ///< To add to the bias; may be empty
};

/// Everything that decides a quantized model.
struct Recipe {
  const Network& network;
  const Placement& placement;
  const CalibrationTable& table;
  const Constraints& constraints;

  /// The scale and zero point of a value in that width.
  QuantParams params(ValueId id, int bits) const;

  /// The scale of a layer's input. It is 0 if the input is not quantized, and the bias is then a
  /// float.
  float input_scale(int step) const;

  /// A layer's weights, at scales that are coarse enough for its bias to fit 32 bits.
  QuantizedWeights weights(int step) const;
  Floats bias(int step) const;
};

}  // namespace skerry::quantization
