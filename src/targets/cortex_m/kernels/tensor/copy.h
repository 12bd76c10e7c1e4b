#pragma once

#include "targets/cortex_m/kernels/common/base.h"

// Strides are in bytes, and may be zero or negative.
typedef struct {
  int8_t* out;
  const void* in;
  int32_t sizes[4], out_strides[4], in_strides[4];
  int32_t run;  // The number of contiguous bytes at each position
} sk_copy_args;

void sk_copy(const sk_copy_args* a);
