#pragma once

#include "targets/cortex_m/kernels/common/base.h"

// The size, kernel, stride, dilation and padding along one axis of a channels-last image.
typedef struct {
  int32_t size, out, kernel, stride, dilation, pad, pad_end;
} sk_axis;

// A step is the number of elements from one pixel to the next. The output may overwrite input that
// has already been read, so the pixels must be computed in the given direction.
typedef struct {
  int32_t channels, in_step, filters, out_step, backward;
} sk_pixels;

// The taps of one output whose positions are at least `low` and below `high`.
typedef struct {
  int32_t position, count;
} sk_taps;

SK_INLINE sk_taps sk_taps_within(const sk_axis* axis, int32_t out, int32_t low, int32_t high) {
  const int32_t start = out * axis->stride - axis->pad;
  const int32_t gap = axis->dilation;
  const int32_t first = sk_clamp((low - start + gap - 1) / gap, 0, axis->kernel);
  const int32_t end = sk_clamp((high - start + gap - 1) / gap, first, axis->kernel);
  const sk_taps taps = {start + first * gap, end - first};
  return taps;
}
