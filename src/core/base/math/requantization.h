#pragma once

// How exact integer results become bytes again. The vector kernels include this, so it may hold no
// inline functions.

namespace skerry {

/// How a float becomes an unsigned byte: it is rounded to even, `zero` is added, and the result is
/// clamped to [low, high].
struct ByteRange {
  int zero = 0;
  int low = 0;
  int high = 255;
};

/// A sum or a product of two quantized tensors, as a byte in `range`. The sum is
/// `(a - a_zero) * a_scale + (b - b_zero) * b_scale`, and the product is
/// `(a - a_zero) * (b - b_zero) * a_scale`. The scales are already divided by the result's.
struct Combination {
  bool multiplies = false;
  int a_zero = 0;
  int b_zero = 0;
  float a_scale = 1;
  float b_scale = 1;
  ByteRange range;
};

}  // namespace skerry
