// A depthwise convolution, with weights as [kernel..., filters]. It does little arithmetic for each
// byte, so it is bound by loads: see depthwise_window.glsl for how it saves them. An output sums
// its taps in one order whatever the tile, so a sample gives the same bits in any batch.

#include "depthwise_window.glsl"

#define ADD_TAP(a, b, kh, kw, value) sums[a][b] = fma(value, taps[kh][kw], sums[a][b])

inline void kernel() {
  if (global_id() >= ITEMS) return;
  int f = global_id() % (FILTERS / LANES) * LANES;
  Tile tile = tile_at(global_id() / (FILTERS / LANES));

#if HAS_BIAS
  Lanes start = LOAD_LANES(bias, f);
#else
  Lanes start = Lanes(0.0f);
#endif
  Lanes sums[TILE_H][TILE_W];
  UNROLL for (int a = 0; a < TILE_H; ++a) {
    UNROLL for (int b = 0; b < TILE_W; ++b) sums[a][b] = start;
  }
  NO_UNROLL for (int first_h = 0; first_h < KERNEL_H; first_h += CHUNK_H) {
    NO_UNROLL for (int first_w = 0; first_w < KERNEL_W; first_w += CHUNK_W) {
      Lanes taps[CHUNK_H][CHUNK_W];
      UNROLL for (int kh = 0; kh < CHUNK_H; ++kh) {
        UNROLL for (int kw = 0; kw < CHUNK_W; ++kw) {
          int tap = min(first_h + kh, KERNEL_H - 1) * KERNEL_W + min(first_w + kw, KERNEL_W - 1);
          taps[kh][kw] = LOAD_LANES(weights, tap * FILTERS + f);
        }
      }
      EACH_TERM(ADD_TAP, tile, first_h, first_w, f)
    }
  }
  UNROLL for (int a = 0; a < TILE_H; ++a) {
    UNROLL for (int b = 0; b < TILE_W; ++b)
      sums[a][b] = EPILOGUE_LANES(max(output_at(tile, a, b, f), 0), sums[a][b]);
  }
  UNROLL for (int a = 0; a < TILE_H; ++a) {
    UNROLL for (int b = 0; b < TILE_W; ++b) {
      int at = output_at(tile, a, b, f);
      if (at >= 0) STORE_LANES(epilogue_y, at, sums[a][b]);
    }
  }
}
