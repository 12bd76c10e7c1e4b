// For each element of a max pool, the pixel of its image that it takes: the first of the largest,
// and never a NaN unless there is nothing else. With POOLS it gives the pool's result too, which
// does keep a NaN. The backward pass then need not read the image again, nor keep it.

#include "arithmetic.glsl"
#include "lanes.glsl"
#include "window.glsl"

#if KERNEL_H * KERNEL_W <= 49
#define UNROLL_TAPS UNROLL
#else
#define UNROLL_TAPS
#endif

inline void kernel() {
  if (global_id() >= ITEMS) return;
  int i = global_id() * LANES;
  int place = i / CHANNELS;
  int left = WINDOW_START(W, place % OUT_W);
  int top = WINDOW_START(H, place / OUT_W % OUT_H);
  int image = place / OUT_W / OUT_H * SIZE_H * SIZE_W;

  vec4 best = vec4(-INFINITY_F32);
  vec4 pooled = best;
  ivec4 pixels = ivec4(-1);
  UNROLL_TAPS for (int tap = 0; tap < KERNEL_H * KERNEL_W; ++tap) {
    int h = top + tap / KERNEL_W * DILATION_H;
    int w = left + tap % KERNEL_W * DILATION_W;
    bool is_inside = is_within(h, SIZE_H) && is_within(w, SIZE_W);
    int pixel = is_inside ? h * SIZE_W + w : 0;
    vec4 value = vec4(LOAD_LANES(x, (image + pixel) * CHANNELS + i % CHANNELS));
    UNROLL for (int l = 0; l < LANES; ++l) {
      float v = is_inside ? value[l] : -INFINITY_F32;
      pixels[l] = v > best[l] || (is_inside && pixels[l] < 0) ? pixel : pixels[l];
      best[l] = v > best[l] ? v : best[l];
      pooled[l] = max_f32(v, pooled[l]);
    }
  }
  UNROLL for (int l = 0; l < LANES; ++l) pixels[l] = max(pixels[l], 0);
#if POOLS && LANES == 4
  finish4(i, pooled);
#elif POOLS
  finish(i, pooled.x);
#endif
#if LANES == 4
  store4_maxima(i, pixels);
#else
  store_maxima(i, pixels.x);
#endif
}
