// Max and average pools. A thread takes some channels of one output through the window, which is
// unrolled as far as is sensible, so that its loads are in flight together. A channels-first image
// is a batch of images with one channel.

#include "window.glsl"

#if KERNEL_W <= 16
#define UNROLL_W UNROLL
#else
#define UNROLL_W
#endif
#if KERNEL_H * KERNEL_W <= 49
#define UNROLL_H UNROLL
#else
#define UNROLL_H NO_UNROLL
#endif

// How many taps from `start` on lie before `limit`.
inline int taps_before(int start, int limit, int dilation, int taps) {
  return min((max(limit - start, 0) + dilation - 1) / dilation, taps);
}

#if COUNTS_PADDING
#define COUNTED(a, start) taps_before(start, SIZE_##a + END_PAD_##a, DILATION_##a, KERNEL_##a)
#else
#define COUNTED(a, start)                                     \
  (taps_before(start, SIZE_##a, DILATION_##a, KERNEL_##a) -   \
   taps_before(start, 0, DILATION_##a, KERNEL_##a))
#endif

inline void kernel() {
  if (global_id() >= ITEMS) return;
  int i = global_id() * LANES;
  int output_pixel = i / CHANNELS;
  int left = WINDOW_START(W, output_pixel % OUT_W);
  int top = WINDOW_START(H, output_pixel / OUT_W % OUT_H);
  int front = WINDOW_START(D, output_pixel / OUT_W / OUT_H % OUT_D);
  int image = output_pixel / OUT_W / OUT_H / OUT_D;

  Lanes result = Lanes(IDENTITY);
  int where = -1;
  for (int kd = 0; kd < KERNEL_D; ++kd) {
    UNROLL_H for (int kh = 0; kh < KERNEL_H; ++kh) {
      UNROLL_W for (int kw = 0; kw < KERNEL_W; ++kw) {
        int d = front + kd * DILATION_D;
        int h = top + kh * DILATION_H;
        int w = left + kw * DILATION_W;
        bool is_inside = is_within(d, SIZE_D) && is_within(h, SIZE_H) && is_within(w, SIZE_W);
        int pixel = ((image * SIZE_D + d) * SIZE_H + h) * SIZE_W + w;
        Lanes value =
            is_inside ? Lanes(LOAD_LANES(x, pixel * CHANNELS + i % CHANNELS)) : Lanes(IDENTITY);
#if AVERAGES
        result += value;
#elif FINDS_INDICES
        if (is_inside && (where < 0 || value > result || (isnan(value) && !isnan(result)))) {
          result = value;
          where = COLUMN_MAJOR != 0 ? ((image * SIZE_W + w) * SIZE_H + h) * SIZE_D + d : pixel;
        }
#else
        UNROLL for (int l = 0; l < LANES; ++l) {
          float v = LANE(value, l);
          LANE(result, l) = v > LANE(result, l) || isnan(v) ? v : LANE(result, l);
        }
#endif
      }
    }
  }
#if AVERAGES
  float count = float(COUNTED(D, front)) * float(COUNTED(H, top)) * float(COUNTED(W, left));
  result = result / max(count, 1.0f);
#elif FINDS_INDICES
  store_indices(i, int64_t(where));
#endif
#if LANES == 4
  store4_y(i, result);
#else
  store_y(i, y_type(result));
#endif
}
