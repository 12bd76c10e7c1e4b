// Reads the two factors of a product, a tile at a time. Side 0 is A, and side 1 is B. Each has the
// axis that is summed, its *depth*, and an *outer* axis: A's rows, or B's columns.
//
// A convolution is a product whose factor is never stored: one of its axes runs over the output's
// pixels, and the other over the taps and channels of a window (an implicit GEMM). So a position on
// an axis is a *cursor*, which holds an offset in memory and a row and a column of the image. The
// cursors of the two axes add up to an element. A plain matrix leaves the last two at 0.
//
// Elements are read in *quads*, which are four neighbours along the axis that is dense in memory.

#include "product_result.glsl"

#define OF(side, a, b) ((side) == 0 ? (a) : (b))

inline ivec4 along(int i, int stride) { return ivec4(i * stride, 0, 0, 0); }

#ifdef KERNEL_WIDTH
inline ivec4 in_image(int offset, int y, int x) {
  return ivec4(offset + (y * WIDTH + x) * PIXEL_STRIDE, y, x, 0);
}

// The first tap of an output pixel's window.
inline ivec4 pixel_at(int i) {
  int line = quotient(i, OUT_WIDTH);
  return in_image(quotient(line, OUT_HEIGHT) * HEIGHT * WIDTH * PIXEL_STRIDE,
                  modulo(line, OUT_HEIGHT) * STRIDE_Y - PAD_TOP,
                  modulo(i, OUT_WIDTH) * STRIDE_X - PAD_LEFT);
}

inline ivec4 tap_at(int i) {
  int tap = quotient(i, CHANNELS);
  return in_image(modulo(i, CHANNELS), quotient(tap, KERNEL_WIDTH) * DILATION_Y,
                  modulo(tap, KERNEL_WIDTH) * DILATION_X);
}

// The same tap and channel in a filter that has ONNX's order.
inline ivec4 weight_at(int i) {
  return along(modulo(i, CHANNELS) * TAPS + quotient(i, CHANNELS), 1);
}

inline bool is_padding(ivec4 at) { return uint(at.y) >= uint(HEIGHT) || uint(at.z) >= uint(WIDTH); }
#else
inline bool is_padding(ivec4 at) { return false; }
#endif

#define TILE_OUTER(side) OF(side, TILE_ROWS, TILE_COLUMNS)
#define QUADS_RUN_DEEP(side) (OF(side, A_QUADS_RUN_DEEP, B_QUADS_RUN_DEEP) != 0)
#define IS_WIDE(side) (OF(side, A_IS_WIDE, B_IS_WIDE) != 0)

// A thread reads this many quads of each tile, all at one depth.
#define QUADS(side) ((TILE_OUTER(side) * TILE_DEPTH / 4 + THREADS - 1) / THREADS)
const int ALL_QUADS = QUADS(0) + QUADS(1);
inline int side_of(int quad) { return quad < QUADS(0) ? 0 : 1; }

// Where a quad of this thread starts in the tile. Neighbouring threads read neighbouring memory.
inline int quad_depth(int side) {
  return QUADS_RUN_DEEP(side) ? 4 * modulo(thread_id(), TILE_DEPTH / 4)
                              : quotient(thread_id(), THREADS / TILE_DEPTH);
}
inline int quad_outer(int quad) {
  int side = side_of(quad);
  int turn = quad - side * QUADS(0);
  return QUADS_RUN_DEEP(side)
             ? quotient(thread_id(), TILE_DEPTH / 4) + turn * (4 * THREADS / TILE_DEPTH)
             : 4 * (modulo(thread_id(), THREADS / TILE_DEPTH) + turn * (THREADS / TILE_DEPTH));
}

// False for the threads that a small tile has no quad for.
inline bool has_quad(int quad) {
  int size = TILE_OUTER(side_of(quad));
  return size * TILE_DEPTH % (4 * THREADS) == 0 || quad_outer(quad) < size;
}

// The part of the product that a block computes.
struct Work {
  int batch;
  int row;
  int column;
  int split;
  int first_depth;
  int steps;
};

inline Work block_work() {
  int across = (COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS;
  int down = (ROWS + TILE_ROWS - 1) / TILE_ROWS;
  int tile = modulo(block_id(), across * down);
  int rest = quotient(block_id(), across * down);
  Work work;
  work.row = quotient(tile, across) * TILE_ROWS;
  work.column = modulo(tile, across) * TILE_COLUMNS;
  work.batch = quotient(rest, SPLITS);
  work.split = modulo(rest, SPLITS);
  work.first_depth = work.split * SPLIT_STEPS * TILE_DEPTH;
  work.steps = min(SPLIT_STEPS, (DEPTH - work.first_depth + TILE_DEPTH - 1) / TILE_DEPTH);
  return work;
}

// In these three, a quad's row and column count from the tile's corner.
inline bool is_in_result(Work work, int row, int column) {
  return (ROWS % TILE_ROWS == 0 || work.row + row < ROWS) &&
         (COLUMNS % TILE_COLUMNS == 0 || work.column + column < COLUMNS);
}

// A quad outside the result is finished like one inside, so that no load waits behind a branch.
inline vec4 finished_in_tile(Work work, int row, int column, vec4 sums) {
  bool is_inside = is_in_result(work, row, column);
  return finished(work.batch, is_inside ? work.row + row : 0, is_inside ? work.column + column : 0, sums);
}

inline void store_in_tile(Work work, int row, int column, vec4 results) {
  if (is_in_result(work, row, column))
    store_quad(work.batch, work.split, work.row + row, work.column + column, results);
}

// The cursor of element `i` of a quad on the outer axis. Past the matrix's end it repeats the last
// element, since those results are never stored.
inline ivec4 outer_cursor(Work work, int quad, int i) {
  int side = side_of(quad);
  int last = OF(side, ROWS, COLUMNS) - (IS_WIDE(side) && !QUADS_RUN_DEEP(side) ? 4 : 1);
  int at = min(OF(side, work.row, work.column) + quad_outer(quad) + (QUADS_RUN_DEEP(side) ? 0 : i),
               last);
  return OF(side, along(a_start(work.batch), 1) + A_OUTER(at),
            along(b_start(work.batch), 1) + B_OUTER(at));
}

// Element `i` of a quad of the tile at `depth`, or from there the whole quad. Padding and what lies
// past the sum's end are 0.
inline vec4 read_factor(int side, ivec4 outer, int depth, int i) {
  int k = depth + quad_depth(side) + (QUADS_RUN_DEEP(side) ? i : 0);
  ivec4 at = outer + OF(side, A_DEPTH(k), B_DEPTH(k));
  bool is_summed = (DEPTH > 0 && DEPTH % TILE_DEPTH == 0) || k < DEPTH;
  if (!is_summed || (OF(side, A_IS_PADDED, B_IS_PADDED) != 0 && is_padding(at))) return vec4(0.0f);
  if (IS_WIDE(side)) return OF(side, load4_a(at.x), load4_b(at.x));
  return vec4(OF(side, load_a(at.x), load_b(at.x)));
}

// Declares what a thread keeps of the factors: its cursors, and the quads that are on their way
// from memory while the tile before them is multiplied.
#define DECLARE_QUADS(work)                                                            \
  ivec4 cursors[ALL_QUADS][4];                                                         \
  vec4 quads[ALL_QUADS];                                                               \
  UNROLL for (int q = 0; q < ALL_QUADS; ++q) {                                         \
    UNROLL for (int i = 0; i < 4; ++i) {                                               \
      if (i == 0 || !IS_WIDE(side_of(q))) cursors[q][i] = outer_cursor(work, q, i);    \
    }                                                                                  \
  }

#define READ_QUADS(depth)                                                              \
  UNROLL for (int q = 0; q < ALL_QUADS; ++q) {                                         \
    if (!has_quad(q)) continue;                                                        \
    quads[q] = read_factor(side_of(q), cursors[q][0], depth, 0);                       \
    UNROLL for (int i = 1; i < 4; ++i) {                                               \
      if (!IS_WIDE(side_of(q))) quads[q][i] = read_factor(side_of(q), cursors[q][i], depth, i).x; \
    }                                                                                  \
  }
