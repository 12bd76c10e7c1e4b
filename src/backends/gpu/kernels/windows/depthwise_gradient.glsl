// The gradient of a depthwise layer's weights, as [split, filters, kernel...]. Each is a sum over
// all outputs, and there are few weights, so the TILES are shared among several blocks, and within a
// block among its rows of COLUMNS threads. A block sums one chunk of the kernel for some filters.

#include "depthwise_window.glsl"

#define ROWS (THREADS / COLUMNS)
#define TAPS (CHUNK_H * CHUNK_W)

// An output outside the image must not multiply its zero by an infinite pixel.
#define ADD_PRODUCT(a, b, kh, kw, value) \
  sums[kh][kw] = at[a][b] >= 0 ? fma(value, gradients[a][b], sums[kh][kw]) : sums[kh][kw]

shared Lanes of_threads[TAPS * THREADS];

inline void kernel() {
  int groups = (FILTERS / LANES + COLUMNS - 1) / COLUMNS;
  int across = (KERNEL_W + CHUNK_W - 1) / CHUNK_W;
  int down = (KERNEL_H + CHUNK_H - 1) / CHUNK_H;
  int first_w = block_id() / groups % across * CHUNK_W;
  int first_h = block_id() / groups / across % down * CHUNK_H;
  int split = block_id() / groups / across / down;
  int column = thread_id() % COLUMNS;
  int f = (block_id() % groups * COLUMNS + column) * LANES;

  Lanes sums[CHUNK_H][CHUNK_W];
  UNROLL for (int kh = 0; kh < CHUNK_H; ++kh) {
    UNROLL for (int kw = 0; kw < CHUNK_W; ++kw) sums[kh][kw] = Lanes(0.0f);
  }
  int end = f < FILTERS ? min((split + 1) * TILES_PER_SPLIT, TILES) : 0;
  NO_UNROLL for (int i = split * TILES_PER_SPLIT + thread_id() / COLUMNS; i < end; i += ROWS) {
    Tile tile = tile_at(i);
    int at[TILE_H][TILE_W];
    Lanes gradients[TILE_H][TILE_W];
    UNROLL for (int a = 0; a < TILE_H; ++a) {
      UNROLL for (int b = 0; b < TILE_W; ++b) {
        at[a][b] = output_at(tile, a, b, f);
        gradients[a][b] = LOAD_LANES(gradient, max(at[a][b], 0));
      }
    }
    EACH_TERM(ADD_PRODUCT, tile, first_h, first_w, f)
  }

  UNROLL for (int tap = 0; tap < TAPS; ++tap)
    of_threads[tap * THREADS + thread_id()] = sums[tap / CHUNK_W][tap % CHUNK_W];
  barrier();
  for (int tap = thread_id() / COLUMNS; tap < TAPS; tap += ROWS) {
    int kh = first_h + tap / CHUNK_W;
    int kw = first_w + tap % CHUNK_W;
    if (f >= FILTERS || kh >= KERNEL_H || kw >= KERNEL_W) continue;
    Lanes total = Lanes(0.0f);
    UNROLL for (int row = 0; row < ROWS; ++row)
      total += of_threads[tap * THREADS + row * COLUMNS + column];
    UNROLL for (int l = 0; l < LANES; ++l)
      store_y(split * SPLIT_PITCH + ((f + l) * KERNEL_H + kh) * KERNEL_W + kw, LANE(total, l));
  }
}
