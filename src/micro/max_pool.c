// The largest byte of each window.

#include "micro/max_pool.h"

#include "micro/bytes.h"

void sk_max_pool(const sk_max_pool_args* a) {
  const int32_t pixels = a->y.out * a->x.out;
  const int32_t channels = a->pixels.channels;
  const int32_t across = a->x.dilation * channels;
  const int32_t down = a->y.dilation * a->x.size * channels;
  for (int32_t done = 0; done < pixels; ++done) {
    const int32_t at = a->pixels.backward ? pixels - 1 - done : done;
    const sk_taps y = sk_taps_within(&a->y, at / a->x.out, 0, a->y.size);
    const sk_taps x = sk_taps_within(&a->x, at % a->x.out, 0, a->x.size);
    const int32_t start = (y.position * a->x.size + x.position) * channels;
    int8_t* out = a->out + at * channels;
    for (int32_t c = 0; c < channels; c += SK_LANES) {
      sk_lanes most = sk_in_all_lanes(-128);
      for (int32_t i = 0, line = start + c; i < y.count; ++i, line += down) {
        for (int32_t j = 0; j < x.count; ++j) {
          most = sk_larger_lanes(most, sk_load_lanes(a->in + line + j * across));
        }
      }
      if (channels - c >= SK_LANES) {
        sk_store_lanes(out + c, most);
      } else {
        sk_store_first_lanes(out + c, most, channels - c);
      }
    }
  }
}
