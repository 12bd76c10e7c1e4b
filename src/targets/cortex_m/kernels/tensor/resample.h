#pragma once

#include "targets/cortex_m/kernels/common/real.h"

// Resamples [outer, size, inner] to [outer, count, inner]. Each new position is a weighted sum of
// `taps` old ones.
typedef struct {
  void* out;
  const void* in;
  const int32_t* sources;
  const float* weights;
  int32_t outer, size, count, inner, taps;
  sk_coding from;
  sk_result to;
} sk_resample_args;

void sk_resample(const sk_resample_args* a);
