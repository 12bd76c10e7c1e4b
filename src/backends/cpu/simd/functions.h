#pragma once

// Transcendental functions on vectors, accurate to a few units in the last place.
//
// Each reduces its argument to a short range, on which a minimax polynomial approximates it. None
// branches, so each must first clamp its argument in a way that keeps a NaN.

#include "backends/cpu/simd/vector.h"

namespace skerry::cpu::SKERRY_ISA {

/// `first + rest[0] * x + rest[1] * x² + ...`
template <class... Floats>
inline Vec polynomial(Vec x, float first, Floats... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return fma(polynomial(x, rest...), x, splat(first));
  }
}

/// Adding this rounds a float to a whole number, which the low bits of the sum then hold.
inline constexpr float rounding_bias = 0x1.8p23F;

#ifndef SKERRY_HAS_SCALE
/// `x` times two to a whole power. The power is applied as two factors, since one float could not
/// hold those that make the result overflow or become subnormal.
inline Vec scale_by_power(Vec x, Vec exponent) {
  const auto n = IntVec(Bits(exponent + rounding_bias) - Bits(splat(rounding_bias)));
  const auto power = [](IntVec e) { return Vec(Bits(e + 127) << 23); };
  return x * power(n >> 1) * power(n - (n >> 1));
}
#endif

/// exp(x) as `(1 + fraction) * 2^exponent`.
struct Exponential {
  explicit Exponential(Vec x) {
    x = clamp(x, splat(-104), splat(89));
    exponent = fma(x, splat(1.44269504F), splat(rounding_bias)) - rounding_bias;
    // ln 2 is split in two parts, so that the product with the first is exact.
    const Vec r = fma(exponent, splat(2.12194440e-4F), fma(exponent, splat(-0.693359375F), x));
    const Vec p =
        polynomial(r, 0.49999997F, 0.166665435F, 0.0416672006F, 0.00836652331F, 0.00138825318F);
    fraction = fma(p, r * r, r);
  }

  Vec fraction;
  Vec exponent;
};

inline Vec exp(Vec x) {
  const Exponential e(x);
  return scale_by_power(e.fraction + 1, e.exponent);
}

/// exp(x) - 1, for x <= 0. Accurate near 0.
inline Vec expm1(Vec x) {
  const Exponential e(x);
  const Vec power = scale_by_power(splat(1), e.exponent);
  return fma(power, e.fraction, power - 1);
}

inline Vec tanh(Vec x) {
  const Vec e = expm1(abs(x) * -2);
  return with_sign(e / (e + 2), x);
}

/// 2^x at half the cost of `exp`, for results that go into a sum or a ratio. It may flush subnormal
/// results to zero, and it loses relative accuracy where |x| is large.
inline Vec exp2(Vec x) {
  const auto mantissa = [](Vec f) {
    return polynomial(f, 1.0F, 0.693151295F, 0.240164444F, 0.0557999425F, 0.00901698694F,
                      0.00186715042F);
  };
#ifdef SKERRY_HAS_SCALE
  return scale_by_power(mantissa(fraction_of(x)), x);
#else
  x = clamp(x, splat(-126.75F), splat(128.75F));
  const Vec biased = x - 0.5F + (rounding_bias + 127);
  return mantissa(x - (biased - (rounding_bias + 127))) * Vec(Bits(biased) << 23);
#endif
}

inline Vec ramp(Vec x, Vec slope, Vec offset) {
  return clamp(fma(x, slope, offset), Vec{}, splat(1));
}

inline constexpr float log2e = 1.44269504F;

/// `numerator / (1 + 2^exponent)`
inline Vec logistic(Vec numerator, Vec exponent) { return numerator / (exp2(exponent) + 1); }

/// log2(erfc(t)), for t >= 0. Past 4, where erfc is under 2e-8, it is no longer accurate, but it
/// keeps falling.
inline Vec log2_erfc(Vec t) {
  return t * polynomial(at_most(t, splat(4)), -1.62790716F, -0.918439865F, -0.148369163F,
                        0.0280279722F, -0.000564899703F, -0.0015749014F, 0.00045500166F,
                        -4.4057484e-05F);
}

inline Vec erf(Vec x) { return with_sign(expm1(log2_erfc(abs(x)) * (1 / log2e)), x); }

inline Vec gelu(Vec x) {
  const Vec size = at_most(abs(x), splat(20));
  return fma(size * -0.5F, exp2(log2_erfc(size * 0.707106781F)), at_least(x, Vec{}));
}

inline Vec gelu_tanh(Vec x) {
  return logistic(x, x * polynomial(x * x, -1.59576912F * log2e, -0.0713548163F * log2e));
}

}  // namespace skerry::cpu::SKERRY_ISA
