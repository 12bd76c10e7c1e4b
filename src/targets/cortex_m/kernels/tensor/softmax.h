#pragma once

#include "targets/cortex_m/kernels/common/real.h"

typedef struct {
  void* out;
  const void* in;
  int32_t rows, columns;
  sk_coding from;
  sk_result to;
} sk_softmax_args;

void sk_softmax(const sk_softmax_args* a);
