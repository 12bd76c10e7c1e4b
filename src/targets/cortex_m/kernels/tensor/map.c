// Elementwise functions in float, with broadcasting.

#include "targets/cortex_m/kernels/tensor/map.h"

#include "targets/cortex_m/kernels/common/exp.h"

static float sk_with_bits(int32_t bits) {
  sk_word word;
  word.bits = bits;
  return word.real;
}

#define SK_INFINITY sk_with_bits(0x7F800000)
#define SK_NAN sk_with_bits(0x7FC00000)

// Splits a finite, positive number into a power of two and a part from 1 to 2.
static float sk_split(float x, int32_t* exponent) {
  const int is_tiny = x < 1e-30F;
  sk_word word;
  word.real = is_tiny ? x * sk_two_to(64) : x;
  *exponent = (word.bits >> 23) - 127 - (is_tiny ? 64 : 0);
  return sk_with_bits((word.bits & 0x7FFFFF) | 0x3F800000);
}

static float sk_sqrt(float x) {
  if (!(x > 0 && x < SK_INFINITY)) return x < 0 ? SK_NAN : x;
  int32_t exponent;
  float part = sk_split(x, &exponent);
  if (exponent & 1) part *= 2;
  float root = 0.7F + sk_times(0.33F, part);
  for (int i = 0; i < 3; ++i) root = sk_times(0.5F, root + part / root);
  return root * sk_two_to((exponent - (exponent & 1)) / 2);
}

static float sk_log(float x) {
  if (!(x > 0 && x < SK_INFINITY)) return x == 0 ? -SK_INFINITY : x < 0 ? SK_NAN : x;
  int32_t exponent;
  float part = sk_split(x, &exponent);
  if (part > 1.41421356F) {
    part = sk_times(part, 0.5F);
    ++exponent;
  }
  const float t = (part - 1) / (part + 1);
  const float s = t * t;
  const float tail = sk_cubic(s, 2.0F / 3, 0.4F, 2.0F / 7, 2.0F / 9);
  return sk_times(t, 2 + sk_times(s, tail)) + sk_times((float)exponent, 0.693147181F);
}

// Formula 7.1.26 of Abramowitz and Stegun. Near 0 a series takes over, to keep small values
// accurate.
static float sk_erf(float x) {
  const float s = x * x;
  if (s < 0.04F) return sk_times(1.12837917F * x, sk_cubic(s, 1, -1.0F / 3, 0.1F, -1.0F / 42));
  const float t = 1 / (1 + sk_times(0.3275911F, x < 0 ? -x : x));
  const float tail = sk_cubic(t, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
  const float y = 1 - sk_times(t * (0.254829592F + sk_times(t, tail)), sk_exp(-s));
  return x < 0 ? -y : y;
}

static float sk_nearest(float x) { return x > -1e9F && x < 1e9F ? (float)sk_round(x) : x; }

static float sk_power(float x, float y) {
  if (y == 0) return 1;
  if (!(x < 0)) return sk_exp(y * sk_log(x));
  if (sk_nearest(y) != y) return SK_NAN;
  const float magnitude = sk_exp(y * sk_log(-x));
  return sk_nearest(y / 2) == y / 2 ? magnitude : -magnitude;
}

static float sk_between(float x, float low, float high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

static float sk_apply(int32_t function, float x, float y, float z) {
  switch (function) {
    case SK_NEGATE: return -x;
    case SK_ABS: return x < 0 ? -x : x;
    case SK_SIGN: return x > 0 ? 1 : x < 0 ? -1 : x;
    case SK_FLOOR: return sk_nearest(x) - (sk_nearest(x) > x ? 1.0F : 0.0F);
    case SK_CEIL: return sk_nearest(x) + (sk_nearest(x) < x ? 1.0F : 0.0F);
    case SK_ROUND: return sk_nearest(x);
    case SK_SQRT: return sk_sqrt(x);
    case SK_EXP: return sk_exp(x);
    case SK_EXPM1:
      return x * x < 1e-3F ? x * (1 + sk_times(x, 0.5F + sk_times(x, 1.0F / 6))) : sk_exp(x) - 1;
    case SK_LOG: return sk_log(x);
    case SK_LOG1P:
      return x * x < 1e-4F ? x * (1 - sk_times(x, 0.5F - sk_times(x, 1.0F / 3))) : sk_log(1 + x);
    case SK_ERF: return sk_erf(x);
    case SK_SIGMOID: return sk_sigmoid(x);
    case SK_TANH: return sk_tanh(x);
    case SK_GELU: return 0.5F * x * (1 + sk_erf(x * 0.707106781F));
    case SK_GELU_TANH: return x * sk_sigmoid(x * (1.59576912F + sk_times(0.0713548163F * x, x)));
    case SK_SILU: return x * sk_sigmoid(y * x);
    case SK_HARD_SIGMOID: return sk_between(sk_times(y, x) + z, 0, 1);
    case SK_HARD_SWISH: return x * sk_between(sk_times(y, x) + z, 0, 1);
    case SK_CLIP: return sk_between(x, y, z);
    case SK_ADD: return x + y;
    case SK_SUBTRACT: return x - y;
    case SK_MULTIPLY: return x * y;
    case SK_DIVIDE: return x / y;
    case SK_POWER: return sk_power(x, y);
    case SK_LARGER: return x < y ? y : x;
    case SK_SMALLER: return y < x ? y : x;
    case SK_PRELU: return x < 0 ? x * y : x;
    case SK_EQUAL: return (float)(x == y);
    case SK_UNEQUAL: return (float)(x != y);
    case SK_LESS: return (float)(x < y);
    case SK_LESS_OR_EQUAL: return (float)(x <= y);
    case SK_WHERE: return x != 0 ? y : z;
    case SK_DEQUANTIZE: return (x - z) * y;
    case SK_QUANTIZE: return sk_nearest(x / y) + z;
    default: return x;
  }
}

static int32_t sk_row_start(const int32_t* sizes, const int32_t* strides, int32_t row) {
  return row / sizes[2] / sizes[1] * strides[0] + row / sizes[2] % sizes[1] * strides[1] +
         row % sizes[2] * strides[2];
}

void sk_map(const sk_map_args* a) {
  const int32_t* sizes = a->sizes;
  for (int32_t row = 0; row < sizes[0] * sizes[1] * sizes[2]; ++row) {
    const int32_t i = sk_row_start(sizes, a->x_strides, row);
    const int32_t j = sk_row_start(sizes, a->y_strides, row);
    const int32_t k = sk_row_start(sizes, a->z_strides, row);
    for (int32_t n = 0; n < sizes[3]; ++n) {
      const float x = sk_load(&a->x_coding, a->x, i + n * a->x_strides[3]);
      const float y = a->operands > 1 ? sk_load(&a->y_coding, a->y, j + n * a->y_strides[3]) : 0;
      const float z = a->operands > 2 ? sk_load(&a->z_coding, a->z, k + n * a->z_strides[3]) : 0;
      sk_store(&a->to, a->out, row * sizes[3] + n, sk_apply(a->function, x, y, z));
    }
  }
}
