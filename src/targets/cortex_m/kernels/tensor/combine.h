#pragma once

#include "targets/cortex_m/kernels/common/base.h"

// A sum is `(a * a_factor + b * b_factor + offset) >> shift`, and a product is `((a - a_zero) * (b
// - b_zero) * a_factor + offset) >> shift`. `b` is one row, which is used for every row of `a`.
typedef struct {
  int8_t* out;
  const int8_t* a;
  const int8_t* b;
  int32_t rows, columns;
  int32_t multiplies, a_zero, b_zero, a_factor, b_factor, offset, shift, low, high;
} sk_combine_args;

void sk_combine(const sk_combine_args* args);
