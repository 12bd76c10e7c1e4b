#pragma once

#include "targets/cortex_m/kernels/common/base.h"

// From [outer, size] runs of bytes to [outer, count]. A negative index counts from the end.
typedef struct {
  int8_t* out;
  const void* in;
  const void* indices;  // int32
  int32_t outer, size, count, run;
} sk_take_args;

// Gives 0, or 1 if an index is out of range. Then it writes nothing.
int32_t sk_take(const sk_take_args* a);
