// What a depthwise layer and its filter gradient share. Filter f of FILTERS reads channel
// f / MULTIPLIER. A thread holds a tile of TILE_H by TILE_W outputs, and takes the kernel in chunks
// of CHUNK_H by CHUNK_W taps. It loads each pixel under those once, for all outputs that read it.
// That needs the pixels to lie evenly, so along a dilated axis a tile has one output.

#include "window.glsl"

#define SPAN_H ((TILE_H - 1) * STRIDE_H + CHUNK_H)
#define SPAN_W ((TILE_W - 1) * STRIDE_W + CHUNK_W)

// Whether tap `k` of the chunk that starts at `first` is one of the kernel's.
#define HAS_TAP(a, first, k) \
  (k >= 0 && k < CHUNK_##a && (KERNEL_##a % CHUNK_##a == 0 || first + k < KERNEL_##a))

// What the filters from `f` on read at a pixel, which is zero in the padding.
inline Lanes pixel_at(int image, int row, int column, int f) {
  bool is_inside = is_within(row, SIZE_H) && is_within(column, SIZE_W);
  int at = ((image * SIZE_H + row) * SIZE_W + column) * (FILTERS / MULTIPLIER);
#if MULTIPLIER == 1
  return is_inside ? LOAD_LANES(x, at + f) : Lanes(0.0f);
#else
  Lanes values;
  UNROLL for (int l = 0; l < LANES; ++l)
    LANE(values, l) = is_inside ? load_x(at + (f + l) / MULTIPLIER) : 0.0f;
  return values;
#endif
}

struct Tile {
  int image;
  int top;
  int left;
};

inline Tile tile_at(int index) {
  int across = (OUT_W + TILE_W - 1) / TILE_W;
  int down = (OUT_H + TILE_H - 1) / TILE_H;
  Tile tile;
  tile.image = index / across / down;
  tile.top = index / across % down * TILE_H;
  tile.left = index % across * TILE_W;
  return tile;
}

// Where the filters from `f` on lie for an output of the tile, or -1 if that is outside the image.
inline int output_at(Tile tile, int a, int b, int f) {
  bool is_inside = (a == 0 || tile.top + a < OUT_H) && (b == 0 || tile.left + b < OUT_W);
  return is_inside ? ((tile.image * OUT_H + tile.top + a) * OUT_W + tile.left + b) * FILTERS + f : -1;
}

// Runs `TERM(a, b, kh, kw, value)` for each output (a, b) of the tile and each tap (kh, kw) of the
// chunk, with the value that the one reads through the other.
#define EACH_TERM(TERM, tile, first_h, first_w, f)                                         \
  UNROLL for (int r = 0; r < SPAN_H; ++r) {                                                \
    UNROLL for (int c = 0; c < SPAN_W; ++c) {                                              \
      Lanes value = pixel_at(tile.image, WINDOW_START(H, tile.top) + (first_h + r) * DILATION_H, \
                             WINDOW_START(W, tile.left) + (first_w + c) * DILATION_W, f);  \
      UNROLL for (int a = 0; a < TILE_H; ++a) {                                            \
        UNROLL for (int b = 0; b < TILE_W; ++b) {                                          \
          int kh = r - a * STRIDE_H;                                                       \
          int kw = c - b * STRIDE_W;                                                       \
          if (HAS_TAP(H, first_h, kh) && HAS_TAP(W, first_w, kw)) TERM(a, b, kh, kw, value); \
        }                                                                                  \
      }                                                                                    \
    }                                                                                      \
  }
