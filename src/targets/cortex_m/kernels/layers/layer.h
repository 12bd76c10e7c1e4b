#pragma once

#include "targets/cortex_m/kernels/common/window.h"

// How a layer's weights are ordered: `group` filters are interleaved, `run` weights of each at a
// time. Each filter is padded with zeros to `depth` weights. A convolution computes `block` pixels
// at once.
typedef struct {
  int32_t group, run, depth, block;
} sk_packing;

// A layer from int8 to int8. Its sum starts at the bias, which includes the input's zero point.
typedef struct {
  int8_t* out;
  const int8_t* in;
  const void* weights;
  const int32_t* scaling;  // A bias and a multiplier for each filter
  int8_t* scratch;
  sk_axis y, x;
  sk_pixels pixels;
  int32_t in_zero, out_zero;
  sk_packing packing;
  int32_t gathers;  // 0 if each window is one pixel, which is read in place
} sk_layer;

// Scales a sum by multiplier / 2^32, rounding halves up, then adds the zero point and saturates.
SK_INLINE int8_t sk_requantize(int32_t sum, int32_t multiplier, int32_t zero) {
#ifdef SK_PLAIN
  const int64_t product = (int64_t)sum * multiplier + ((int64_t)1 << 31);
  return (int8_t)sk_clamp((int32_t)(product >> 32) + zero, -128, 127);
#else
  __asm__("smmlar %0, %0, %1, %2\n ssat %0, #8, %0" : "+r"(sum) : "r"(multiplier), "r"(zero));
  return (int8_t)sum;
#endif
}

#ifdef SK_PLAIN
// The sum for one filter, in plain C. `w` points to the filter's first weight.
SK_INLINE int32_t sk_sum_of_products(const int8_t* x, const int8_t* w, const sk_packing* packing) {
  const int32_t run = packing->group == 1 ? packing->depth : packing->run;
  int32_t sum = 0;
  for (const int8_t* end = x + packing->depth; x < end; x += run, w += run * packing->group) {
    for (int32_t i = 0; i < run; i += 4) {
      sum += x[i] * w[i] + x[i + 1] * w[i + 1] + x[i + 2] * w[i + 2] + x[i + 3] * w[i + 3];
    }
  }
  return sum;
}
#endif
