// The exponential, and the activations. They end most products, so none of them branches.

#include "arithmetic.glsl"

#define LOG2_E 1.44269504f

// ln 2 in two parts. The first has 15 bits, so its product with an exponent is exact.
#define LN2_HIGH 0.693145751953125f
#define LN2_LOW 1.42860682e-6f

// By the hardware, for results that go into a sum or a ratio. Its error grows with |x|.
inline float quick_exp_f32(float x) { return exp2(x * LOG2_E); }

// exp(x + low) is `(1 + fraction) * 2^exponent`. Gives the fraction, by its Taylor series.
inline float split_exp(float x, float low, INOUT(int) exponent) {
  x = clamp_f32(x, -105.0f, 90.0f);
  float n = roundEven(x * LOG2_E);
  exponent = int(n);
  float r = add_f32(sub_f32(x, n * LN2_HIGH), low - n * LN2_LOW);
  float series = 1.0f / 120.0f + r * (1.0f / 720.0f + r * (1.0f / 5040.0f));
  series = 0.5f + r * (1.0f / 6.0f + r * (1.0f / 24.0f + r * series));
  return add_f32(r, r * r * series);
}

// In two factors, since one float could not hold the powers that overflow or underflow.
inline float times_power_of_two(float x, int exponent) {
  int first = exponent >> 1;
  return mul_f32(mul_f32(x, intBitsToFloat((first + 127) << 23)),
                 intBitsToFloat((exponent - first + 127) << 23));
}

// exp(x + low) * 2^shift
inline float scaled_exp(float x, float low, int shift) {
  int exponent = 0;
  float mantissa = add_f32(split_exp(x, low, exponent), 1.0f);
  return times_power_of_two(mantissa, exponent + shift);
}

inline float exp_f32(float x) { return scaled_exp(x, 0.0f, 0); }

// For x below 88.
inline float bounded_expm1(float x) {
  int exponent = 0;
  float fraction = split_exp(at_least_f32(x, -20.0f), 0.0f, exponent);
  float power = intBitsToFloat((exponent + 127) << 23);
  return add_f32(power * fraction, sub_f32(power, 1.0f));
}

inline float leaky_relu_f32(float x, float slope) { return x < 0.0f ? mul_f32(x, slope) : x; }

inline float hard_sigmoid_f32(float x, float slope, float offset) {
  return clamp_f32(fma(x, slope, offset), 0.0f, 1.0f);
}

inline float hard_swish_f32(float x, float slope, float offset) {
  return mul_f32(x, hard_sigmoid_f32(x, slope, offset));
}

inline float sigmoid_f32(float x) { return quick_div_f32(1.0f, 1.0f + quick_exp_f32(-x)); }

inline float silu_f32(float x, float alpha) { return mul_f32(x, sigmoid_f32(alpha * x)); }

inline float tanh_f32(float x) {
  float e = bounded_expm1(-2.0f * abs(x));
  return copysign_f32(quick_div_f32(e, e + 2.0f), x);
}

// log2(erfc(t)) for t >= 0, by the CPU's polynomial. Past 4 it is not accurate, but keeps falling.
inline float log2_erfc(float t) {
  float u = at_most_f32(t, 4.0f);
  float p = -0.000564899703f + u * (-0.0015749014f + u * (0.00045500166f + u * -4.4057484e-05f));
  return t * (-1.62790716f + u * (-0.918439865f + u * (-0.148369163f + u * (0.0280279722f + u * p))));
}

inline float erf_f32(float x) {
  return copysign_f32(bounded_expm1(log2_erfc(abs(x)) * (1.0f / LOG2_E)), x);
}

inline float gelu_f32(float x) {
  float size = at_most_f32(abs(x), 20.0f);
  return at_least_f32(x, 0.0f) - 0.5f * size * exp2(log2_erfc(size * 0.707106781f));
}

inline float gelu_tanh_f32(float x) { return silu_f32(x, 1.59576912f + 0.0713548163f * x * x); }
