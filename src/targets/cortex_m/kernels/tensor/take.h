#pragma once

#include "targets/cortex_m/kernels/common/base.h"

// Gathers [outer, count] runs of bytes from [outer, size]. A negative index counts from the end.
typedef struct {
  int8_t* out;
  const void* in;
  const void* indices;  // int32
  int32_t outer, size, count, run;
} sk_take_args;

// Returns 0. If an index is out of range, it writes nothing and returns 1.
int32_t sk_take(const sk_take_args* a);
