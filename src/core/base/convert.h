#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "core/base/dtype.h"
#include "core/base/shape.h"

namespace skerry {

/// What a value too large for an 8-bit float becomes: the largest one, or infinity or NaN.
enum class Overflow { saturate, special };

/// `static_cast`, but defined everywhere: a float saturates to an integer's range, and NaN gives 0.
template <class To, class From>
To numeric_cast(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(x)) return 0;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
}

/// Converts between any two of the number types and bool, as ONNX's Cast does. Narrow floats round
/// to the nearest, ties to even.
void convert(DType from, const void* in, DType to, void* out, Index count,
             Overflow overflow = Overflow::saturate);

/// `tensor` itself if it has that type, and else a converted copy.
Tensor converted(const Tensor& tensor, DType dtype);

/// The elements of a tensor of numbers, converted.
std::vector<Index> to_ints(const Tensor& tensor);
std::vector<double> to_doubles(const Tensor& tensor);

/// A tensor of rank 0.
Tensor scalar_tensor(double value, DType dtype);

/// Floats of 16 bits or fewer, to and from their bit patterns.
double decode_float(DType dtype, std::uint32_t bits);
std::uint32_t encode_float(DType dtype, double value, Overflow overflow);

}  // namespace skerry
