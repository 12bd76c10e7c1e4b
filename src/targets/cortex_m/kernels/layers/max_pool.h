#pragma once

#include "targets/cortex_m/kernels/common/window.h"

typedef struct {
  int8_t* out;
  const int8_t* in;
  sk_axis y, x;
  sk_pixels pixels;
} sk_max_pool_args;

void sk_max_pool(const sk_max_pool_args* a);
