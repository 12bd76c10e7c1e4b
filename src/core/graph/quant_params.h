#pragma once

#include "core/graph/attributes.h"

namespace skerry {

/// How the elements of a tensor stand for real numbers: `real = (integer - zero_point) * scale`.
/// The host, the quantizer and every target describe a quantized tensor by this.
struct QuantParams {
  DType dtype = DType::f32;

  // Each list has one entry for the whole tensor, or one for each index of `axis`.
  Floats scales;  ///< Empty if the tensor is not quantized
  Ints zero_points = {0};
  int axis = 0;

  /// If positive, each run of this many elements along `axis` has entries of its own.
  Index block_size = 0;

  bool operator==(const QuantParams&) const = default;

  bool is_quantized() const { return !scales.empty(); }
  bool is_per_tensor() const { return scales.size() <= 1 && zero_points.size() == 1; }
  Index element_bytes() const { return static_cast<Index>(size_of(dtype)); }

  /// 1 if the tensor is not quantized.
  float scale(Index channel = 0) const {
    return scales.empty() ? 1 : scales[scales.size() == 1 ? 0 : channel];
  }
  int zero_point(Index channel = 0) const {
    return static_cast<int>(zero_points[zero_points.size() == 1 ? 0 : channel]);
  }

  /// The ends of `dtype`, which must be an integer type.
  double lowest() const;
  double highest() const;

  /// The integer that stands for the number nearest to `real`. Ties go to even, and it saturates.
  Index quantize(double real) const;

  double dequantize(double integer, Index channel = 0) const {
    return (integer - zero_point(channel)) * scale(channel);
  }

  /// The least and the greatest number that any channel can hold.
  std::pair<double, double> real_range() const;
};

}  // namespace skerry
