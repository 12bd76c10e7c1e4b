// Integer arithmetic as the CPU does it, in 64 bits. The caller narrows the result, which wraps it
// around. Neither language defines all quotients of negative numbers, so these divide magnitudes.

#include "arithmetic.glsl"

inline uint64_t magnitude_of(int64_t x) { return x < 0 ? uint64_t(0) - uint64_t(x) : uint64_t(x); }

inline int64_t negated_if(bool negates, uint64_t x) {
  return int64_t(negates ? uint64_t(0) - x : x);
}

// These round toward zero. `b` must not be 0.
inline uint64_t whole_quotient(uint64_t a, uint64_t b) { return a / b; }
inline int64_t whole_quotient(int64_t a, int64_t b) {
  return negated_if((a < 0) != (b < 0), magnitude_of(a) / magnitude_of(b));
}

// With the sign of `a` if `like_c`, and else with that of `b`, which must not be 0.
inline uint64_t whole_remainder(uint64_t a, uint64_t b, bool like_c) { return a % b; }
inline int64_t whole_remainder(int64_t a, int64_t b, bool like_c) {
  int64_t rest = negated_if(a < 0, magnitude_of(a) % magnitude_of(b));
  return !like_c && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

inline int64_t whole_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && magnitude_of(base) != uint64_t(1)) return int64_t(0);
  uint64_t result = uint64_t(1);
  uint64_t factor = uint64_t(base);
  for (uint64_t rest = magnitude_of(exponent); rest != uint64_t(0); rest >>= 1) {
    if ((uint(rest) & 1u) != 0u) result *= factor;
    factor *= factor;
  }
  return int64_t(result);
}

// The same for floats. It is exact: a long division of the mantissas, 32 bits at a time. A
// subnormal `b` counts as 0.
inline float remainder_f32(float a, float b, bool like_c) {
  uint top = floatBitsToUint(abs_f32(a));
  uint bottom = floatBitsToUint(abs_f32(b));
  if (top >= 0x7f800000u || bottom > 0x7f800000u || bottom < 0x00800000u) return NAN_F32;
  float rest = a;
  if (top >= bottom) {
    uint64_t divisor = uint64_t((bottom & 0x007fffffu) | 0x00800000u);
    uint64_t digits = uint64_t((top & 0x007fffffu) | 0x00800000u);
    for (int shift = int(top >> 23) - int(bottom >> 23); shift >= 0; shift -= 32)
      digits = (digits << min(shift, 32)) % divisor;
    rest = mul_f32(mul_f32(float(uint(digits)), 1.0f / 8388608.0f),
                   uintBitsToFloat(bottom & 0x7f800000u));
    rest = copysign_f32(rest, a);
  }
  if (like_c) return rest;
  return rest == 0.0f ? copysign_f32(rest, b) : (rest > 0.0f) != (b > 0.0f) ? add_f32(rest, b) : rest;
}

// A float as an integer between the two, to which it saturates. NaN gives 0.
inline int64_t saturated(float x, int64_t least, int64_t most) {
  return isnan(x) ? int64_t(0) : x <= float(least) ? least : x >= float(most) ? most : int64_t(x);
}
inline uint64_t saturated(float x, uint64_t least, uint64_t most) {
  return x > 0.0f ? (x >= float(most) ? most : uint64_t(x)) : least;
}

// An integer as a float whose last bit is set if any were cut off. Rounding that to fewer bits is
// like rounding the integer itself.
inline float rounded_to_odd(uint64_t x) {
  float scale = 1.0f;
  for (; x >> 24 != uint64_t(0); scale *= 2.0f) x = x >> 1 | (x & uint64_t(1));
  return float(uint(x)) * scale;
}
inline float rounded_to_odd(int64_t x) {
  return x < 0 ? -rounded_to_odd(magnitude_of(x)) : rounded_to_odd(uint64_t(x));
}

// Integers that compare as the numbers do. The two zeros are equal, and NaN is the largest.
inline uint order_key(uint x) { return x; }
inline uint order_key(int x) { return uint(x) ^ SIGN_BIT_F32; }
inline uint order_key(float x) {
  uint size = floatBitsToUint(abs_f32(x));
  if (size > 0x7f800000u) return 0xffffffffu;
  return floatBitsToInt(x) < 0 ? SIGN_BIT_F32 - size : SIGN_BIT_F32 + size;
}
