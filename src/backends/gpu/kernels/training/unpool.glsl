// The gradient of a max pool's input. Windows overlap, so a scatter would need atomics. Instead
// each pixel looks at the windows that may cover it, and adds those that chose it, in the CPU's
// order. At most COVER_H by COVER_W windows do.

#include "lanes.glsl"
#include "window.glsl"

#if COVER_H * COVER_W <= 16
#define UNROLL_WINDOWS UNROLL
#else
#define UNROLL_WINDOWS
#endif

// Window `k` of those that may cover `position`, and whether it exists and reaches that far.
#define WINDOW(a, position, k) (((position) + PAD_##a) / STRIDE_##a - (COVER_##a - 1 - (k)))
#define REACHES(a, window, position) \
  (is_within(window, OUT_##a) && WINDOW_START(a, window) + (KERNEL_##a - 1) * DILATION_##a >= position)

inline void kernel() {
  if (global_id() >= ITEMS) return;
  int i = global_id() * LANES;
  int image = i / CHANNELS / (SIZE_H * SIZE_W);
  int pixel = i / CHANNELS % (SIZE_H * SIZE_W);
  int h = pixel / SIZE_W;
  int w = pixel % SIZE_W;

  vec4 sum = vec4(0.0f);
  UNROLL_WINDOWS for (int k = 0; k < COVER_H * COVER_W; ++k) {
    int row = WINDOW(H, h, k / COVER_W);
    int column = WINDOW(W, w, k % COVER_W);
    bool covers = REACHES(H, row, h) && REACHES(W, column, w);
    int at = ((image * OUT_H + row) * OUT_W + column) * CHANNELS + i % CHANNELS;
    ivec4 chosen = covers ? ivec4(LOAD_LANES(maxima, at)) : ivec4(-1);
    vec4 gradient = covers ? vec4(LOAD_LANES(pooled, at)) : vec4(0.0f);
    UNROLL for (int l = 0; l < LANES; ++l) sum[l] += chosen[l] == pixel ? gradient[l] : 0.0f;
  }
#if LANES == 4
  store4_y(i, sum);
#else
  store_y(i, sum.x);
#endif
}
