// A product of matrices in float32. It is bound by how often an element that was loaded is used. So
// a block copies a tile of each factor into shared memory, and each thread keeps THREAD_ROWS by
// THREAD_COLUMNS sums in registers. The next tiles are read while these are multiplied.
//
// A small layer has too few such sums to occupy a GPU. Then SLICES groups of threads share the
// depth of each tile, and add their sums at the end, in a fixed order.
//
// Shared memory holds squares of 4 by 4 elements as four quads, in whichever direction they were
// read. Nothing is transposed on the way in; a square's direction only decides which register goes
// with which.

#include "factors.glsl"

const int ROW_LANES = TILE_ROWS / THREAD_ROWS;
const int COLUMN_LANES = TILE_COLUMNS / THREAD_COLUMNS;
const int LANES = ROW_LANES * COLUMN_LANES;
const int ROW_QUADS = THREAD_ROWS / 4;
const int COLUMN_QUADS = THREAD_COLUMNS / 4;

// An odd pitch spreads the stores of neighbouring threads over all banks.
#define PITCH(side) (TILE_OUTER(side) / 4 + 1)
const int STAGE = TILE_DEPTH * (PITCH(0) + PITCH(1));
const int SLICE_SUMS = TILE_ROWS * TILE_COLUMNS / 4;
const int ALL_SUMS = SLICES > 1 ? SLICES * SLICE_SUMS : 0;
shared vec4 tiles[2 * STAGE > ALL_SUMS ? 2 * STAGE : ALL_SUMS];

// Where quad `i` of a square lies. `outer` and `depth` count squares.
inline int square_at(int side, int outer, int depth, int i) {
  int line = QUADS_RUN_DEEP(side) ? i * (TILE_DEPTH / 4) + depth : 4 * depth + i;
  return side * TILE_DEPTH * PITCH(0) + line * PITCH(side) + outer;
}

inline int quad_at(int quad) {
  int side = side_of(quad);
  int outer = quad_outer(quad);
  int depth = quad_depth(side);
  return square_at(side, outer >> 2, depth >> 2, (QUADS_RUN_DEEP(side) ? outer : depth) & 3);
}

#define STORE_QUADS(stage)                                 \
  UNROLL for (int q = 0; q < ALL_QUADS; ++q) {             \
    if (has_quad(q)) tiles[(stage) + quad_at(q)] = quads[q]; \
  }

// For each quad of sums in the thread's row `r` of squares.
#define FOR_SQUARES(statement) \
  UNROLL for (int i = 0; i < 4; ++i) { \
    UNROLL for (int c = 0; c < COLUMN_QUADS; ++c) { \
      int row = 4 * (r * ROW_LANES + row_lane) + i; \
      int column = 4 * (c * COLUMN_LANES + column_lane); \
      statement; \
    } \
  }

inline void kernel() {
  Work work = block_work();
  DECLARE_QUADS(work)
  READ_QUADS(work.first_depth)

  // Pairs of threads read the same quad of either side, which shared memory serves twice as fast.
  const int across = COLUMN_LANES < 8 ? COLUMN_LANES : 8;
  int slice = quotient(thread_id(), LANES);
  int lane = modulo(thread_id(), LANES);
  int row_lane = (lane & 1) + 2 * (quotient(lane, 2 * across) & 1) + 4 * quotient(lane, 4 * COLUMN_LANES);
  int column_lane = modulo(lane >> 1, across) +
                    across * modulo(quotient(lane, 4 * across), COLUMN_LANES / across);

  vec4 sums[THREAD_ROWS][COLUMN_QUADS];
  UNROLL for (int r = 0; r < THREAD_ROWS; ++r) {
    UNROLL for (int c = 0; c < COLUMN_QUADS; ++c) sums[r][c] = vec4(0.0f);
  }

  STORE_QUADS(0)
  barrier();
  NO_UNROLL for (int turn = 0; turn < work.steps; ++turn) {
    int stage = (turn & 1) * STAGE;
    bool has_next = turn + 1 < work.steps;
    if (has_next) READ_QUADS(work.first_depth + (turn + 1) * TILE_DEPTH)

    UNROLL for (int d = 0; d < TILE_DEPTH / 4 / SLICES; ++d) {
      int depth = d * SLICES + slice;
      vec4 b[4][COLUMN_QUADS];  // For each depth, four columns
      UNROLL for (int c = 0; c < COLUMN_QUADS; ++c) {
        UNROLL for (int i = 0; i < 4; ++i) {
          vec4 quad = tiles[stage + square_at(1, c * COLUMN_LANES + column_lane, depth, i)];
#if B_QUADS_RUN_DEEP
          UNROLL for (int k = 0; k < 4; ++k) b[k][c][i] = quad[k];
#else
          b[i][c] = quad;
#endif
        }
      }
      UNROLL for (int i = 0; i < 4; ++i) {
        UNROLL for (int r = 0; r < ROW_QUADS; ++r) {
          vec4 quad = tiles[stage + square_at(0, r * ROW_LANES + row_lane, depth, i)];
          UNROLL for (int j = 0; j < 4; ++j) {
            int row = 4 * r + (QUADS_RUN_DEEP(0) ? i : j);
            int k = QUADS_RUN_DEEP(0) ? j : i;
            UNROLL for (int c = 0; c < COLUMN_QUADS; ++c) {
              sums[row][c] = fma(vec4(quad[j]), b[k][c], sums[row][c]);
            }
          }
        }
      }
    }

    if (has_next) STORE_QUADS(STAGE - stage)
    barrier();
  }

#if SLICES > 1
  UNROLL for (int r = 0; r < ROW_QUADS; ++r) {
    FOR_SQUARES(tiles[slice * SLICE_SUMS + (row * TILE_COLUMNS + column) / 4] = sums[4 * r + i][c])
  }
  barrier();
  UNROLL for (int first = 0; first < SLICE_SUMS; first += THREADS) {
    int i = first + thread_id();
    if (SLICE_SUMS % THREADS != 0 && i >= SLICE_SUMS) continue;
    vec4 total = tiles[i];
    UNROLL for (int s = 1; s < SLICES; ++s) total += tiles[s * SLICE_SUMS + i];
    int row = quotient(i, TILE_COLUMNS / 4);
    int column = 4 * modulo(i, TILE_COLUMNS / 4);
    store_in_tile(work, row, column, finished_in_tile(work, row, column, total));
  }
#else
  UNROLL for (int r = 0; r < ROW_QUADS; ++r) {
    FOR_SQUARES(sums[4 * r + i][c] = finished_in_tile(work, row, column, sums[4 * r + i][c]))
    FOR_SQUARES(store_in_tile(work, row, column, sums[4 * r + i][c]))
  }
#endif
}
