// A depthwise convolution of bytes. It has too few products for a tile to pay, so a thread takes
// four neighbouring filters of one pixel through the window, with all its loads in flight together.
// Each input channel has COLUMNS filters. The weights are [taps, filters], in whole words.

#include "integer_layer.glsl"

const int FILTER_WORDS = (FILTERS + 3) / 4;
const int TAPS = KERNEL_H * KERNEL_W;

inline uint read_channels(int at, int first) {
  if (COLUMNS == 1 && FILTERS % 4 == 0) return load_word_x(at + first);
  uint word = 0u;
  UNROLL for (int j = 0; j < 4; ++j) {
    word |= load_x(at + quotient(min(first + j, FILTERS - 1), COLUMNS)) << (8 * j);
  }
  return word;
}

inline void kernel() {
  if (global_id() >= ITEMS) return;
  int pixel = quotient(global_id(), FILTER_WORDS);
  int first = 4 * modulo(global_id(), FILTER_WORDS);
  ivec4 window = window_of(pixel);
  Filters filters = filters_from(first);
  uint padding = load_zero_point(0) * 0x01010101u;
  ivec4 sums = ivec4(0);
#if KERNEL_H * KERNEL_W <= 25
  UNROLL
#endif
  for (int tap = 0; tap < TAPS; ++tap) {
    int at = tap_start(window, tap);
    uint x = (at < 0 ? padding : read_channels(at, first)) ^ TOP_BITS;
    uint w = load_weights(tap * FILTER_WORDS + (first >> 2));
    ivec4 products;
    UNROLL for (int j = 0; j < 4; ++j) {
      products[j] = signed_byte(x, j) * (signed_byte(w, j) - filters.zero_points[j]);
    }
    sums = wrapping_sum(sums, products);
  }
  store_results(filters, pixel * FILTERS + first, FILTERS - first, sums);
}
