#pragma once

#include "targets/cortex_m/kernels/common/real.h"
#include "targets/cortex_m/kernels/common/window.h"

enum {
  SK_SUM,
  SK_AVERAGE,
  SK_PADDED_AVERAGE,  // The padding counts as zeros
  SK_PRODUCT,
  SK_MAXIMUM,
  SK_MINIMUM,
  SK_ARG_MAXIMUM,
  SK_ARG_MINIMUM
};

typedef struct {
  void* out;
  const void* in;
  sk_axis y, x;
  sk_pixels pixels;
  sk_coding from;
  sk_result to;
  int32_t fold;
} sk_pool_args;

void sk_pool(const sk_pool_args* a);
