// Every function of an expression, named after its operator: `log_f32` is Log.
//
// GLSL promises little of its own functions, and nothing for large angles or negative bases. These
// are right to a few units in the last place, and treat NaN, infinity and zeros as C does. Each
// reduces its argument to a short range, where a Taylor series is enough. None needs a fused `fma`.

#include "activations.glsl"

#define HALF_PI 1.57079633f

inline float expm1_f32(float x) { return x > 20.0f ? exp_f32(x) : copysign_f32(bounded_expm1(x), x); }

// atanh(s) is `s + s * odd_series(s * s)`, and atan(s) is `s + s * odd_series(-s * s)`. For |s|
// below tan(pi / 8).
inline float odd_series(float z) {
  float p = 1.0f / 11.0f + z * (1.0f / 13.0f + z * (1.0f / 15.0f + z * (1.0f / 17.0f)));
  return z * (1.0f / 3.0f + z * (1.0f / 5.0f + z * (1.0f / 7.0f + z * (1.0f / 9.0f + z * p))));
}

// A positive `x` is `mantissa * 2^exponent`. Gives the mantissa, which lies between the roots of 1/2
// and 2. It reads a subnormal number by its bits, which no GPU flushes.
inline float split_near_one(float x, INOUT(float) exponent) {
  int bits = floatBitsToInt(x);
  bool is_subnormal = bits < 0x00800000;
  if (is_subnormal) bits = floatBitsToInt(float(bits));
  int power = (bits - 0x3f3504f3) >> 23;
  exponent = float(is_subnormal ? power - 149 : power);
  return intBitsToFloat(bits - power * 0x00800000);
}

inline bool is_zero_f32(float x) { return (floatBitsToUint(x) & ~SIGN_BIT_F32) == 0u; }

// log(1 + f) is 2 atanh(s), with s = f / (2 + f), and 2 s is f - s f.
inline float log_f32(float x) {
  float exponent = 0.0f;
  float f = sub_f32(split_near_one(x, exponent), 1.0f);
  float s = quick_div_f32(f, 2.0f + f);
  float rest = exponent * LN2_LOW - s * (f - 2.0f * odd_series(s * s));
  float result = add_f32(exponent * LN2_HIGH, add_f32(f, rest));
  if (floatBitsToUint(x) >= 0x7f800000u) result = x > 0.0f ? x : NAN_F32;
  return is_zero_f32(x) ? -INFINITY_F32 : result;
}

inline float log1p_f32(float x) {
  float sum = add_f32(1.0f, x);
  float lost = sub_f32(x, sub_f32(sum, 1.0f));
  if (sum == 1.0f) return x;
  return add_f32(log_f32(sum), sum > 0.0f && sum < 1e9f ? quick_div_f32(lost, sum) : 0.0f);
}

// x^y, for a finite positive `x`. The exponential multiplies the logarithm's error by up to 88, so
// the logarithm is kept as the sum of two floats.
inline float positive_pow(float x, float y) {
  float exponent = 0.0f;
  float f = sub_f32(split_near_one(x, exponent), 1.0f);
  float divisor = add_f32(2.0f, f);
  float s = quick_div_f32(f, divisor);
  float s_low = quick_div_f32(residual_f32(f, s, divisor) - s * sum_error_f32(2.0f, f, divisor), divisor);
  float small = exponent * LN2_LOW + 2.0f * (s * odd_series(s * s) + s_low * (1.0f + s * s));
  float large = add_f32(exponent * LN2_HIGH, 2.0f * s);
  small = add_f32(small, sum_error_f32(exponent * LN2_HIGH, 2.0f * s, large));
  float high = add_f32(large, small);
  float product = mul_f32(y, high);
  float low = y * sum_error_f32(large, small, high) - residual_f32(product, y, high);
  return scaled_exp(product, abs(product) < 105.0f ? low : 0.0f, 0);
}

inline float pow_f32(float x, float y) {
  float base = abs_f32(x);
  bool is_whole = floor(y) == y;
  float size = positive_pow(base, y);
  if (is_zero_f32(x) || isinf(x)) size = isinf(x) == (y > 0.0f) ? INFINITY_F32 : 0.0f;
  // A whole power of a whole number is whole, and a model may cast it to an integer.
  if (is_whole && y > 0.0f && floor(base) == base) size = roundEven(size);
  if (base == 1.0f) size = 1.0f;
  if (is_whole && floor(0.5f * y) != 0.5f * y) size = copysign_f32(size, x);
  if (isnan(x) || isnan(y) || (x < 0.0f && !is_whole && !isinf(x))) size = NAN_F32;
  return y == 0.0f || x == 1.0f ? 1.0f : size;
}

// The bits of 2 / pi, 32 at a time, after one word of zeros.
inline uint two_over_pi_word(int k) {
  if (k < 4) return k == 0 ? 0u : k == 1 ? 0xa2f9836eu : k == 2 ? 0x4e441529u : 0xfc2757d1u;
  return k == 4 ? 0xf534ddc0u : k == 5 ? 0xdb629599u : k == 6 ? 0x3c439041u : 0xfe5163abu;
}

inline uint64_t two_over_pi_bits(int word, int shift) {
  return uint64_t(two_over_pi_word(word) << shift | two_over_pi_word(word + 1) >> 1 >> (31 - shift));
}

// |x| is `quarters * pi / 2` and a rest within pi / 4, which this gives. As Payne and Hanek do, it
// multiplies the mantissa by only those bits of 2 / pi that matter modulo 4, so any size is right.
inline float reduce_angle(float x, INOUT(int) quarters) {
  quarters = 0;
  if (abs(x) < 0.785f) return abs_f32(x);
  uint bits = floatBitsToUint(abs_f32(x));
  uint64_t mantissa = uint64_t((bits & 0x007fffffu) | 0x00800000u);
  int first = int(bits >> 23) - 120;
  uint64_t product = (mantissa * two_over_pi_bits(first >> 5, first & 31) << 32) +
                     mantissa * two_over_pi_bits((first >> 5) + 1, first & 31) +
                     (mantissa * two_over_pi_bits((first >> 5) + 2, first & 31) >> 32);
  quarters = int(product >> 62) + (int(product >> 61) & 1);
  return bits < 0x7f800000u ? float(int64_t(product << 2)) * 8.51530395e-20f : NAN_F32;
}

// sin(quarters * pi / 2 + r)
inline float turned_sine(float r, int quarters) {
  float z = r * r;
  float odd = -1.0f / 6.0f + z * (1.0f / 120.0f + z * (-1.0f / 5040.0f + z * (1.0f / 362880.0f)));
  float even = 1.0f / 24.0f + z * (-1.0f / 720.0f + z * (1.0f / 40320.0f - z * (1.0f / 3628800.0f)));
  float y = (quarters & 1) == 0 ? add_f32(r, r * z * odd) : add_f32(1.0f, z * (z * even - 0.5f));
  return (quarters & 2) == 0 ? y : neg_f32(y);
}

// An odd function at `x`, from its value `y` at |x|.
inline float mirrored(float y, float x) { return floatBitsToInt(x) < 0 ? neg_f32(y) : y; }

inline float sin_f32(float x) {
  int quarters = 0;
  float r = reduce_angle(x, quarters);
  return mirrored(turned_sine(r, quarters), x);
}

inline float cos_f32(float x) {
  int quarters = 0;
  float r = reduce_angle(x, quarters);
  return turned_sine(r, quarters + 1);
}

inline float tan_f32(float x) { return div_f32(sin_f32(x), cos_f32(x)); }

// The angle of a point in the first quadrant.
inline float angle_of(float x, float y) {
  bool is_steep = y > x;
  float t = is_steep ? div_f32(x, y) : div_f32(y, x);
  bool is_diagonal = t > 0.414213562f;
  if (is_diagonal) t = div_f32(t - 1.0f, t + 1.0f);
  float angle = add_f32(add_f32(t, t * odd_series(-t * t)), is_diagonal ? 0.5f * HALF_PI : 0.0f);
  return is_steep ? sub_f32(HALF_PI, angle) : angle;
}

// The root of 1 - x^2, which is accurate near 1.
inline float other_leg(float x) { return sqrt_f32(mul_f32(sub_f32(1.0f, x), add_f32(1.0f, x))); }

inline float atan_f32(float x) { return mirrored(angle_of(1.0f, abs_f32(x)), x); }
inline float asin_f32(float x) { return mirrored(angle_of(other_leg(x), abs_f32(x)), x); }

inline float acos_f32(float x) {
  float angle = angle_of(abs_f32(x), other_leg(x));
  return x < 0.0f ? sub_f32(2.0f * HALF_PI, angle) : angle;
}

inline float sinh_f32(float x) {
  float e = bounded_expm1(abs_f32(x));
  float size = abs(x) > 20.0f ? scaled_exp(abs(x), 0.0f, -1) : 0.5f * (e + div_f32(e, e + 1.0f));
  return copysign_f32(size, x);
}

inline float cosh_f32(float x) {
  float rising = scaled_exp(abs(x), 0.0f, -1);
  return add_f32(rising, quick_div_f32(0.25f, rising));
}

inline float log_of_twice(float x) { return add_f32(log_f32(x), 1.0f / LOG2_E); }

inline float asinh_f32(float x) {
  float a = abs_f32(x);
  float size = a > 1e9f ? log_of_twice(a)
                        : log1p_f32(add_f32(a, div_f32(a * a, 1.0f + sqrt_f32(1.0f + a * a))));
  return copysign_f32(size, x);
}

inline float acosh_f32(float x) {
  float t = sub_f32(x, 1.0f);
  if (t < 0.0f) return NAN_F32;
  return x > 1e9f ? log_of_twice(x) : log1p_f32(add_f32(t, sqrt_f32(mul_f32(t, t + 2.0f))));
}

inline float atanh_f32(float x) {
  float a = abs_f32(x);
  return a > 1.0f ? NAN_F32 : mirrored(0.5f * log1p_f32(div_f32(2.0f * a, sub_f32(1.0f, a))), x);
}
