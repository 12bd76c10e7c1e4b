#pragma once

#include "micro/base.h"

// From [outer, size] runs of bytes to [outer, count]. A negative index counts from the end, and one
// out of range gives the nearest run.
typedef struct {
  int8_t* out;
  const void* in;
  const void* indices;  // int32
  int32_t outer, size, count, run;
} sk_take_args;

void sk_take(const sk_take_args* a);
