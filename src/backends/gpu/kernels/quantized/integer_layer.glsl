// What the kernels of an `ops::IntegerConv` share. They multiply signed bytes, so they flip the top
// bit of the input, and take the zero points off afterwards:
//
//   sum((x - x0) * (w - w0)) = sum(x * w) - w0 * sum(x) - x0 * sum(w - w0)
//
// The last sum comes with the weights, and the one before it is needed only if a w0 is not 0. Padding
// holds x0. Parts of this may wrap around, although the whole fits 32 bits.

#include "bytes.glsl"
#include "division.glsl"
#include "window.glsl"

#define TOP_BITS 0x80808080u

inline int signed_byte(uint word, int i) { return int(word << (24 - 8 * i)) >> 24; }

// Where the window of an output pixel starts: its image, its line and its column.
inline ivec4 window_of(int pixel) {
  int line = quotient(pixel, OUT_W);
  return ivec4(quotient(line, OUT_H), WINDOW_START(H, modulo(line, OUT_H)),
               WINDOW_START(W, modulo(pixel, OUT_W)), 0);
}

// Where the channels of a window's tap start, or -1 in the padding.
inline int tap_start(ivec4 window, int tap) {
  int line = window.y + quotient(tap, KERNEL_W) * DILATION_H;
  int column = window.z + modulo(tap, KERNEL_W) * DILATION_W;
  bool is_inside = is_within(line, SIZE_H) && is_within(column, SIZE_W);
  return is_inside ? ((window.x * SIZE_H + line) * SIZE_W + column) * PIXEL_BYTES : -1;
}

// What four neighbouring filters add to their sums, and multiply them by.
struct Filters {
  ivec4 zero_points;
  ivec4 offsets;
  vec4 scales;
  vec4 shifts;
};

inline Filters filters_from(int first) {
  int zero = int(load_zero_point(0)) - 128;
  Filters filters;
  UNROLL for (int j = 0; j < 4; ++j) {
    int i = min(first + j, FILTERS - 1);
    filters.zero_points[j] = HAS_ZERO_POINTS != 0 ? load_terms(FILTERS + i) : 0;
    filters.offsets[j] = int(uint(-zero) * uint(load_terms(i)));
#ifdef bias_type
    filters.offsets[j] = int(uint(filters.offsets[j]) + uint(load_bias(i)));
#endif
#ifdef scale_type
    filters.scales[j] = load_scale(i);
#endif
#ifdef shift_type
    filters.shifts[j] = load_shift(i);
#endif
  }
  return filters;
}

inline ivec4 wrapping_sum(ivec4 a, ivec4 b) { return ivec4(uvec4(a) + uvec4(b)); }

// Stores the first `count` results of those filters, from element `at` on. Where IS_WIDE, that is
// all four, and 4 divides `at`.
inline void store_results(Filters filters, int at, int count, ivec4 products) {
  ivec4 sums = wrapping_sum(products, filters.offsets);
#ifdef scale_type
  vec4 results;
  UNROLL for (int j = 0; j < 4; ++j) {
    results[j] = mul_f32(float(sums[j]), filters.scales[j]);
#ifdef shift_type
    results[j] = add_f32(results[j], filters.shifts[j]);
#endif
  }
#else
  ivec4 results = sums;
#endif

#if GIVES_BYTES
  uvec4 bytes;
  UNROLL for (int j = 0; j < 4; ++j) {
    bytes[j] = rounded_byte(results[j], RANGE_ZERO, RANGE_LOW, RANGE_HIGH);
#ifdef table_type
    bytes[j] = load_table(int(bytes[j]));
#endif
#ifdef residual_type
    uint other = IS_WIDE != 0 ? load_word_residual(at) >> (8 * j) & 255u
                              : load_residual(at + min(j, count - 1));
    bytes[j] = combined(bytes[j], other);
#endif
  }
#if IS_WIDE
  store_word_y(at, bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24);
#else
  UNROLL for (int j = 0; j < 4; ++j) {
    if (j < count) store_y(at + j, bytes[j]);
  }
#endif
#elif IS_WIDE
  store4_y(at, results);
#else
  UNROLL for (int j = 0; j < 4; ++j) {
    if (j < count) store_y(at + j, results[j]);
  }
#endif
}
