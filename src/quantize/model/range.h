#pragma once

// From a range of real numbers to a scale and a zero point.

#include <algorithm>
#include <limits>

#include "core/graph/quant_params.h"
#include "quantize/quantizer.h"

namespace skerry::quantization {

inline bool is_integer_width(int bits) { return bits <= 16; }

/// An interval. The default is empty.
struct Range {
  float min = std::numeric_limits<float>::infinity();
  float max = -std::numeric_limits<float>::infinity();

  void include(Range other) { *this = {std::min(min, other.min), std::max(max, other.max)}; }
  Range with_zero() const { return {std::min(min, 0.0F), std::max(max, 0.0F)}; }
  float width() const { return with_zero().max - with_zero().min; }
};

/// Ignores NaNs.
Range range_of(std::span<const float> values);

/// The parameters with the finest scale that the target allows and that covers `range` and zero.
/// With `symmetric` they are signed and have no zero point, whatever else the target allows.
QuantParams params_for(Range range, int bits, const Constraints& constraints,
                       bool symmetric = false);

/// The numbers that the integers can stand for.
Range range_of(const QuantParams& quant);

/// `values` as integers of `quant.dtype`, for one scale.
Tensor quantized(const Tensor& values, const QuantParams& quant);

/// `values`, quantized and dequantized again.
Tensor fake_quantized(const Tensor& values, const QuantParams& quant);

/// The least scale of at least `scale` that the target allows. It is finite and positive.
float allowed_scale(double scale, const Constraints& constraints);

/// To the nearest integer, ties to even, for magnitudes below 2^22.
inline float nearest(float x) { return x + 0x1.8p23F - 0x1.8p23F; }

}  // namespace skerry::quantization
