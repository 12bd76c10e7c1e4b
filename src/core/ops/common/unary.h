#pragma once

#include <cmath>

#include "core/graph/op.h"

namespace skerry::ops {

/// The C library's float64 Tan, Asin, Acos and Atan bring 170 kB of tables into a static program.
/// Models hardly use them, so they are computed in `long double`, which needs no tables.
inline float untabled(float x) { return x; }
inline long double untabled(double x) { return x; }

template <class T>
T negated(T x) {
  if constexpr (std::is_integral_v<T>)
    return static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(x));
  return -x;
}

/// Passes the function of an `ops::Unary` of that kind, as a generic lambda, to `on_numbers` if it
/// takes integers too, and else to `on_floats`.
template <class OnNumbers, class OnFloats>
auto visit_unary(Op kind, const OnNumbers& on_numbers, const OnFloats& on_floats) {
  switch (kind) {
    case Op::Neg: return on_numbers([](auto x) { return negated(x); });
    case Op::Abs: return on_numbers([](auto x) { return std::signbit(x) ? negated(x) : x; });
    case Op::Sign:
      return on_numbers([]<class T>(T x) { return x > 0 ? T{1} : x < T{} ? negated(T{1}) : x; });
    case Op::Ceil: return on_floats([](auto x) { return std::ceil(x); });
    case Op::Floor: return on_floats([](auto x) { return std::floor(x); });
    case Op::Round: return on_floats([](auto x) { return std::nearbyint(x); });
    case Op::Log: return on_floats([](auto x) { return std::log(x); });
    case Op::Log1p: return on_floats([](auto x) { return std::log1p(x); });
    case Op::Expm1: return on_floats([](auto x) { return std::expm1(x); });
    case Op::Sin: return on_floats([](auto x) { return std::sin(x); });
    case Op::Cos: return on_floats([](auto x) { return std::cos(x); });
    case Op::Tan: return on_floats([](auto x) { return decltype(x)(std::tan(untabled(x))); });
    case Op::Asin: return on_floats([](auto x) { return decltype(x)(std::asin(untabled(x))); });
    case Op::Acos: return on_floats([](auto x) { return decltype(x)(std::acos(untabled(x))); });
    case Op::Atan: return on_floats([](auto x) { return decltype(x)(std::atan(untabled(x))); });
    case Op::Sinh: return on_floats([](auto x) { return std::sinh(x); });
    case Op::Cosh: return on_floats([](auto x) { return std::cosh(x); });
    case Op::Asinh: return on_floats([](auto x) { return std::asinh(x); });
    case Op::Acosh: return on_floats([](auto x) { return std::acosh(x); });
    case Op::Atanh: return on_floats([](auto x) { return std::atanh(x); });
    default: fail("{} is not a function of one number", kind);
  }
}

}  // namespace skerry::ops
