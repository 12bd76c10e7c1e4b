// Arithmetic on floats that rounds as the CPU's does, and treats NaN alike.
//
// Both compilers may fuse a product into a sum. GLSL's may also reorder a sum, its `fma` may round
// twice, its quotients and roots may be 2.5 units in the last place off, and its `min` and `max` may
// drop a NaN. Vulkan may flush subnormal numbers to zero, and nothing here prevents that.

#define INFINITY_F32 uintBitsToFloat(0x7f800000u)
#define NAN_F32 uintBitsToFloat(0x7fc00000u)
#define SIGN_BIT_F32 0x80000000u

// These round once, and the compiler keeps them as they are written.
#ifdef CUDA
inline float add_f32(float a, float b) { return __fadd_rn(a, b); }
inline float sub_f32(float a, float b) { return __fsub_rn(a, b); }
inline float mul_f32(float a, float b) { return __fmul_rn(a, b); }
#else
inline float add_f32(float a, float b) {
  precise float sum = a + b;
  return sum;
}
inline float sub_f32(float a, float b) {
  precise float difference = a - b;
  return difference;
}
inline float mul_f32(float a, float b) {
  precise float product = a * b;
  return product;
}
#endif

// What `sum = add_f32(a, b)` lost. This is Knuth's two-sum.
inline float sum_error_f32(float a, float b, float sum) {
  float from_b = sub_f32(sum, a);
  return add_f32(sub_f32(a, sub_f32(sum, from_b)), sub_f32(b, from_b));
}

// `a - b * c` without the product's rounding, where the product is close to `a`. As in Dekker's
// product, the factors are cut into halves of 12 bits, whose products are exact.
inline float residual_f32(float a, float b, float c) {
  float b_high = uintBitsToFloat(floatBitsToUint(b) & 0xfffff000u);
  float c_high = uintBitsToFloat(floatBitsToUint(c) & 0xfffff000u);
  float b_low = sub_f32(b, b_high);
  float c_low = sub_f32(c, c_high);
  float rest = sub_f32(sub_f32(a, b_high * c_high), b_high * c_low);
  return sub_f32(sub_f32(rest, b_low * c_high), b_low * c_low);
}

// `quick_div_f32` is the hardware's estimate. `div_f32` and `sqrt_f32` round correctly, so that the
// Floor or the Round of their result is the CPU's.
#ifdef CUDA
inline float quick_div_f32(float a, float b) { return __fdividef(a, b); }
inline float div_f32(float a, float b) { return __fdiv_rn(a, b); }
inline float sqrt_f32(float x) { return __fsqrt_rn(x); }
#else
inline float quick_div_f32(float a, float b) { return a / b; }

// One step of Newton's method mends the estimate. It can miss only a result within a millionth of a
// unit of a tie. It is left out where its terms would be subnormal or infinite.
inline float div_f32(float a, float b) {
  precise float estimate = a / b;
  float mended = add_f32(estimate, residual_f32(a, estimate, b) / b);
  bool is_safe = min(min(abs(a), abs(b)), abs(estimate)) > 1e-23f && abs(mended) < INFINITY_F32;
  return is_safe ? mended : estimate;
}

// The root of the float just below 1 lies that close to a tie, so Tuckerman's test decides.
inline float sqrt_f32(float x) {
  precise float estimate = sqrt(x);
  float mended = add_f32(estimate, residual_f32(x, estimate, estimate) / estimate * 0.5f);
  float below = uintBitsToFloat(floatBitsToUint(mended) - 1u);
  if (residual_f32(x, mended, below) <= 0.0f) mended = below;
  return x > 1e-23f && x < 1e38f ? mended : x < 0.0f ? NAN_F32 : estimate;
}
#endif

inline float max_f32(float a, float b) { return a > b || isnan(a) ? a : b; }
inline float min_f32(float a, float b) { return a < b || isnan(a) ? a : b; }

// These keep a NaN of `x`.
inline float at_least_f32(float x, float low) { return x < low ? low : x; }
inline float at_most_f32(float x, float high) { return x > high ? high : x; }
inline float clamp_f32(float x, float low, float high) {
  return at_most_f32(at_least_f32(x, low), high);
}

inline float neg_f32(float x) { return uintBitsToFloat(floatBitsToUint(x) ^ SIGN_BIT_F32); }
inline float abs_f32(float x) { return uintBitsToFloat(floatBitsToUint(x) & ~SIGN_BIT_F32); }
inline float copysign_f32(float size, float x) {
  return uintBitsToFloat(floatBitsToUint(abs_f32(size)) | (floatBitsToUint(x) & SIGN_BIT_F32));
}
inline float sign_f32(float x) { return x > 0.0f ? 1.0f : x < 0.0f ? -1.0f : x; }
inline float ceil_f32(float x) { return ceil(x); }
inline float floor_f32(float x) { return floor(x); }
inline float round_f32(float x) { return roundEven(x); }
inline float prelu_f32(float x, float slope) { return x < 0.0f ? mul_f32(x, slope) : x; }
