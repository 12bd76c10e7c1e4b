// The last step of a transposed convolution, and Col2Im. Many pixels of `x` add to one of `y`, so
// this gathers: a thread sums the terms that reach its pixel, and needs no atomics. With a stride,
// only every PERIOD-th tap does so, and the others are not visited.

#include "window.glsl"

#define TERMS_H ((KERNEL_H + PERIOD_H - 1) / PERIOD_H)
#define TERMS_W ((KERNEL_W + PERIOD_W - 1) / PERIOD_W)
#if TERMS_H * TERMS_W <= 25
#define UNROLL_TERMS UNROLL
#else
#define UNROLL_TERMS
#endif

// The first tap that puts a pixel of `x` on the padded `position`, or `taps` if none does.
inline int first_tap(int position, int stride, int dilation, int period, int taps) {
  if (dilation == 1) return position % stride;
  for (int tap = 0; tap < min(period, taps); ++tap) {
    if (tap * dilation % stride == position % stride) return tap;
  }
  return taps;
}
#define FIRST_TAP(a, position) \
  first_tap(position, STRIDE_##a, DILATION_##a, PERIOD_##a, KERNEL_##a)

// The pixel of `x` that `tap` puts there, or -1.
inline int pixel_through(int tap, int position, int stride, int dilation, int taps, int pixels) {
  int offset = position - tap * dilation;
  return tap < taps && offset >= 0 && offset / stride < pixels ? offset / stride : -1;
}
#define PIXEL_THROUGH(a, tap, position) \
  pixel_through(tap, position, STRIDE_##a, DILATION_##a, KERNEL_##a, OUT_##a)

inline void kernel() {
  if (global_id() >= ITEMS) return;
  int i = global_id() * LANES;
  int channel = i % CHANNELS;
  int w = i / CHANNELS % SIZE_W + PAD_W;
  int h = i / CHANNELS / SIZE_W % SIZE_H + PAD_H;
  int d = i / CHANNELS / SIZE_W / SIZE_H % SIZE_D + PAD_D;
  int start = i / CHANNELS / SIZE_W / SIZE_H / SIZE_D * IMAGE_STRIDE + channel;
  int first_h = FIRST_TAP(H, h);
  int first_w = FIRST_TAP(W, w);

#if HAS_BIAS
  Lanes sum = LOAD_LANES(bias, channel);
#else
  Lanes sum = Lanes(0.0f);
#endif
  for (int kd = FIRST_TAP(D, d); kd < KERNEL_D; kd += PERIOD_D) {
    UNROLL_TERMS for (int a = 0; a < TERMS_H; ++a) {
      UNROLL_TERMS for (int b = 0; b < TERMS_W; ++b) {
        int kh = first_h + a * PERIOD_H;
        int kw = first_w + b * PERIOD_W;
        int slice = PIXEL_THROUGH(D, kd, d);
        int row = PIXEL_THROUGH(H, kh, h);
        int column = PIXEL_THROUGH(W, kw, w);
        int at = start + ((slice * OUT_H + row) * OUT_W + column) * PIXEL_STRIDE +
                 ((kd * KERNEL_H + kh) * KERNEL_W + kw) * TAP_STRIDE;
        sum += (slice | row | column) >= 0 ? LOAD_LANES(x, at) : Lanes(0.0f);
      }
    }
  }
  STORE_LANES(y, i, sum);
}
