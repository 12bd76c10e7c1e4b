#pragma once

#include "targets/cortex_m/kernels/common/real.h"
#include "targets/cortex_m/kernels/common/window.h"

typedef struct {
  void* out;
  const void* in;
  const void* weights;   // [filters, y, x, channels of a group]
  const float* scaling;  // A factor and a bias for each filter
  void* scratch;
  sk_axis y, x;
  sk_pixels pixels;
  sk_coding from;
  sk_result to;
  int32_t weight_type, groups;
} sk_float_conv_args;

void sk_float_conv(const sk_float_conv_args* a);
