#pragma once

#include "targets/cortex_m/kernels/common/real.h"

// The functions of the operands x, y and z. A function ignores the operands that it does not need.
enum {
  SK_IDENTITY,
  SK_NEGATE,
  SK_ABS,
  SK_SIGN,
  SK_FLOOR,
  SK_CEIL,
  SK_ROUND,
  SK_SQRT,
  SK_EXP,
  SK_EXPM1,
  SK_LOG,
  SK_LOG1P,
  SK_ERF,
  SK_SIGMOID,
  SK_TANH,
  SK_GELU,
  SK_GELU_TANH,
  SK_SILU,          // x * sigmoid(y * x)
  SK_HARD_SIGMOID,  // y * x + z, clamped to [0, 1]
  SK_HARD_SWISH,    // x times that
  SK_CLIP,
  SK_ADD,
  SK_SUBTRACT,
  SK_MULTIPLY,
  SK_DIVIDE,
  SK_POWER,
  SK_LARGER,
  SK_SMALLER,
  SK_PRELU,
  SK_EQUAL,
  SK_UNEQUAL,
  SK_LESS,
  SK_LESS_OR_EQUAL,
  SK_WHERE,
  SK_DEQUANTIZE,  // (x - z) * y
  SK_QUANTIZE     // round(x / y) + z
};

// Strides are in elements. The output is dense.
typedef struct {
  void* out;
  const void* x;
  const void* y;
  const void* z;
  int32_t sizes[4], x_strides[4], y_strides[4], z_strides[4];
  sk_coding x_coding, y_coding, z_coding;
  sk_result to;
  int32_t function, operands;
} sk_map_args;

void sk_map(const sk_map_args* a);
