// Max pooling of int8 values, which needs no rescaling.

#include "targets/cortex_m/kernels/layers/max_pool.h"

#include "targets/cortex_m/kernels/common/bytes.h"

// Computes one output pixel. With `is_bytewise`, it takes one channel at a time.
SK_INLINE void sk_find_largest(const int8_t* window, sk_taps y, sk_taps x, int32_t down,
                               int32_t across, int32_t channels, int8_t* out, int is_bytewise) {
  for (int32_t c = 0; c < channels; c += is_bytewise ? 1 : SK_LANES) {
    sk_lanes most = sk_in_all_lanes(-128);
    for (int32_t i = 0, line = c; i < y.count; ++i, line += down) {
      for (int32_t j = 0; j < x.count; ++j) {
        const int8_t* in = window + line + j * across;
        most = sk_larger_lanes(most, is_bytewise ? sk_in_all_lanes(*in) : sk_load_lanes(in));
      }
    }
    if (!is_bytewise && channels - c >= SK_LANES) {
      sk_store_lanes(out + c, most);
    } else {
      sk_store_first_lanes(out + c, most, is_bytewise ? 1 : channels - c);
    }
  }
}

void sk_max_pool(const sk_max_pool_args* a) {
  const int32_t pixels = a->y.out * a->x.out;
  const int32_t channels = a->pixels.channels;
  const int32_t across = a->x.dilation * channels;
  const int32_t down = a->y.dilation * a->x.size * channels;
  const int is_bytewise = sk_needs_single_bytes(a->in, a->out, channels);
  for (int32_t done = 0; done < pixels; ++done) {
    const int32_t at = a->pixels.backward ? pixels - 1 - done : done;
    const sk_taps y = sk_taps_within(&a->y, at / a->x.out, 0, a->y.size);
    const sk_taps x = sk_taps_within(&a->x, at % a->x.out, 0, a->x.size);
    const int8_t* window = a->in + (y.position * a->x.size + x.position) * channels;
    int8_t* out = a->out + at * channels;
    if (is_bytewise) {
      sk_find_largest(window, y, x, down, across, channels, out, 1);
    } else {
      sk_find_largest(window, y, x, down, across, channels, out, 0);
    }
  }
}
