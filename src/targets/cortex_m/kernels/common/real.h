#pragma once

#include "targets/cortex_m/kernels/common/rounding.h"

// Kernels that compute in float load and store through these functions, so that their tensors can
// stay quantized in memory.

enum { SK_FLOAT = 1, SK_INT8 = 3, SK_INT16 = 5, SK_INT32 = 6 };

// An integer stands for `(integer - zero) * scale`.
typedef struct {
  int32_t type, zero;
  float scale;
} sk_coding;

// How a result is stored: as in `sk_coding`, after a clamp to [low, high] if `clamps` is set.
typedef struct {
  int32_t type, zero;
  float scale;
  int32_t clamps;
  float low, high;
} sk_result;

float sk_load(const sk_coding* from, const void* data, int32_t index) SK_APART;
void sk_store(const sk_result* to, void* data, int32_t index, float x) SK_APART;

// Rounds to the nearest integer, with ties to even. The result must fit 32 bits.
SK_INLINE int32_t sk_round(float x) {
  const int32_t whole = (int32_t)x;
  const float rest = x - (float)whole;
  const int odd = whole & 1;
  return whole + (rest > 0.5F || (rest == 0.5F && odd)) - (rest < -0.5F || (rest == -0.5F && odd));
}
