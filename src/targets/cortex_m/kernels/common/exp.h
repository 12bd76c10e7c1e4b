#pragma once

#include "targets/cortex_m/kernels/common/rounding.h"

// These call no math library, and so give the same bits on every machine.
float sk_exp(float x) SK_APART;
float sk_sigmoid(float x) SK_APART;
float sk_tanh(float x) SK_APART;

typedef union {
  float real;
  int32_t bits;
} sk_word;

// Returns 2^exponent, for exponents from -126 to 127.
SK_INLINE float sk_two_to(int32_t exponent) {
  sk_word word;
  word.bits = (exponent + 127) * (1 << 23);
  return word.real;
}
