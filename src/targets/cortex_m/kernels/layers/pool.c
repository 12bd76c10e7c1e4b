// Pooling in float. A reduction is a pool whose window is a whole axis.

#include "targets/cortex_m/kernels/layers/pool.h"

static float sk_sum_of_bytes(const sk_pool_args* a, int32_t start, sk_taps y, sk_taps x) {
  const int32_t across = a->x.dilation * a->pixels.in_step;
  const int32_t down = a->y.dilation * a->x.size * a->pixels.in_step;
  int32_t sum = -a->from.zero * y.count * x.count;
  for (int32_t i = 0; i < y.count; ++i, start += down) {
    for (int32_t j = 0; j < x.count; ++j) sum += ((const int8_t*)a->in)[start + j * across];
  }
  return (float)sum * a->from.scale;
}

static float sk_fold(const sk_pool_args* a, int32_t start, sk_taps y, sk_taps x) {
  const int32_t fold = a->fold;
  const int32_t count = y.count * x.count;
  float result = 0;
  int32_t best = 0;
  for (int32_t i = 0; i < count; ++i) {
    const int32_t pixel = i / x.count * a->y.dilation * a->x.size + i % x.count * a->x.dilation;
    const float value = sk_load(&a->from, a->in, start + pixel * a->pixels.in_step);
    if (i > 0 && fold <= SK_PRODUCT) {
      result = fold == SK_PRODUCT ? result * value : result + value;
    } else if (i == 0 ||
               (fold == SK_MAXIMUM || fold == SK_ARG_MAXIMUM ? value > result : value < result)) {
      result = value;
      best = i;
    }
  }
  return fold >= SK_ARG_MAXIMUM ? (float)best : result;
}

static int32_t sk_padded_taps(const sk_axis* axis, int32_t out) {
  return sk_taps_within(axis, out, -axis->pad, axis->size + axis->pad_end).count;
}

void sk_pool(const sk_pool_args* a) {
  const int32_t pixels = a->y.out * a->x.out;
  const int sums_bytes = a->fold < SK_PRODUCT && a->from.type == SK_INT8;
  for (int32_t done = 0; done < pixels; ++done) {
    const int32_t at = a->pixels.backward ? pixels - 1 - done : done;
    const sk_taps y = sk_taps_within(&a->y, at / a->x.out, 0, a->y.size);
    const sk_taps x = sk_taps_within(&a->x, at % a->x.out, 0, a->x.size);
    const int32_t start = (y.position * a->x.size + x.position) * a->pixels.in_step;
    int32_t divisor = a->fold == SK_AVERAGE ? y.count * x.count : 1;
    if (a->fold == SK_PADDED_AVERAGE) {
      divisor = sk_padded_taps(&a->y, at / a->x.out) * sk_padded_taps(&a->x, at % a->x.out);
    }
    for (int32_t c = 0; c < a->pixels.channels; ++c) {
      const float all =
          sums_bytes ? sk_sum_of_bytes(a, start + c, y, x) : sk_fold(a, start + c, y, x);
      sk_store(&a->to, a->out, at * a->pixels.out_step + c,
               divisor > 1 ? all / sk_rounded((float)divisor) : all);
    }
  }
}
