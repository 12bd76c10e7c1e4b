// Arithmetic on quantized bytes. It rounds step by step as the CPU's does, so results are the same.

#include "arithmetic.glsl"

// `x`, rounded to even, plus `zero`, within the bounds. NaN becomes `low`.
inline int rounded_integer(float x, float zero, float low, float high) {
  float steps = x > low - zero ? x : low - zero;
  return int(add_f32(roundEven(min(steps, high - zero)), zero));
}

inline uint rounded_byte(float x, int zero, int low, int high) {
  return uint(rounded_integer(x, float(zero), float(low), float(high)));
}

#ifdef COMBINE_MULTIPLIES
// The members of a `Combination` are macros. Its scales come as their bits.
inline uint combined(uint a, uint b) {
  float x = float(int(a) - COMBINE_A_ZERO);
  float y = float(int(b) - COMBINE_B_ZERO);
  float a_scale = intBitsToFloat(COMBINE_A_SCALE);
  float b_scale = intBitsToFloat(COMBINE_B_SCALE);
  float result = COMBINE_MULTIPLIES != 0 ? mul_f32(mul_f32(x, y), a_scale)
                                         : add_f32(mul_f32(x, a_scale), mul_f32(y, b_scale));
  return rounded_byte(result, COMBINE_ZERO, COMBINE_LOW, COMBINE_HIGH);
}
#endif
