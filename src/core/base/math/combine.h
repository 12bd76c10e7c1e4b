#pragma once

#include "core/base/convert.h"
#include "core/base/math/arithmetic.h"

namespace skerry {

/// The type to add and multiply `T` in, so that an overflow wraps around and is not undefined.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

/// The same, and floats get the precision for a long sum.
template <class T>
using Accumulator = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;

/// `a op b` as ONNX defines it: integers wrap around, and NaN propagates. Throws if it divides an
/// integer by zero. It is always inlined, so that a constant `op` costs nothing in a loop.
template <class T>
[[gnu::always_inline]] inline T combine(Arithmetic op, T a, T b) {
  const auto x = numeric_cast<Wrapping<T>>(a);
  const auto y = numeric_cast<Wrapping<T>>(b);
  switch (op) {
    case Arithmetic::add: return static_cast<T>(x + y);
    case Arithmetic::subtract: return static_cast<T>(x - y);
    case Arithmetic::multiply: return static_cast<T>(x * y);
    case Arithmetic::maximum: return a > b || std::isnan(a) ? a : b;
    case Arithmetic::minimum: return a < b || std::isnan(a) ? a : b;
    case Arithmetic::prelu: return a < 0 ? static_cast<T>(x * y) : a;
    case Arithmetic::divide: break;
  }
  if constexpr (std::is_integral_v<T>) {
    require(b != 0, "it divides an integer by zero");
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return static_cast<T>(0 - x);
  }
  return static_cast<T>(a / b);
}

}  // namespace skerry
