#pragma once

#include <algorithm>
#include <limits>

#include "quantize/quantizer.h"

namespace skerry::quantization {

inline bool is_integer_width(int bits) { return bits <= 16; }

/// Empty at first.
struct Range {
  float min = std::numeric_limits<float>::infinity();
  float max = -std::numeric_limits<float>::infinity();

  void include(Range other) { *this = {std::min(min, other.min), std::max(max, other.max)}; }
  Range with_zero() const { return {std::min(min, 0.0F), std::max(max, 0.0F)}; }
  float width() const { return with_zero().max - with_zero().min; }
};

/// NaNs are passed over.
Range range_of(std::span<const float> values);

/// The numbers that the integers of an activation stand for.
struct Grid {
  /// The finest that the target allows and that covers `range` and zero. A `balanced` one is signed
  /// and has no zero point, whatever else the target allows.
  Grid(Range range, int bits, const Constraints& constraints, bool balanced = false);

  Range span() const;
  Tensor quantize(const Tensor& values) const;

  /// The nearest numbers that the integers stand for.
  Tensor round(const Tensor& values) const;

  DType dtype;
  int least;
  int most;
  float scale;
  int zero;
};

/// The least scale of at least `scale` that the target allows. It is finite and positive.
float allowed_scale(double scale, const Constraints& constraints);

/// To the nearest integer, ties to even, for magnitudes below 2^22.
inline float nearest(float x) { return x + 0x1.8p23F - 0x1.8p23F; }

}  // namespace skerry::quantization
