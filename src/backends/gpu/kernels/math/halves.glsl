// float16 and bfloat16, as their bits, to and from float32. They round to the nearest, ties to even.
// GLSL's own conversions may round toward zero, and may flush float16's subnormal numbers.

#include "arithmetic.glsl"

inline float f16_to_f32(uint bits) {
  uint size = bits & 0x7fffu;
  uint wide = size < 0x400u ? floatBitsToUint(float(size) * 5.9604644775390625e-8f)
                            : (size << 13) + (size < 0x7c00u ? 0x38000000u : 0x70000000u);
  return uintBitsToFloat(wide | (bits & 0x8000u) << 16);
}

inline float bf16_to_f32(uint bits) { return uintBitsToFloat(bits << 16); }

inline uint without_last_bits(uint size, int count) {
  return (size + (1u << (count - 1)) - 1u + (size >> count & 1u)) >> count;
}

inline uint f32_to_f16(float x) {
  uint size = floatBitsToUint(x) & ~SIGN_BIT_F32;
  uint narrow = size < 0x38800000u ? uint(roundEven(abs(x) * 16777216.0f))
                                   : min(without_last_bits(size - 0x38000000u, 13), 0x7c00u);
  return (size > 0x7f800000u ? 0x7e00u : narrow) | (floatBitsToUint(x) >> 16 & 0x8000u);
}

inline uint f32_to_bf16(float x) {
  uint size = floatBitsToUint(x) & ~SIGN_BIT_F32;
  return (size > 0x7f800000u ? 0x7fc0u : without_last_bits(size, 16)) |
         (floatBitsToUint(x) >> 16 & 0x8000u);
}
