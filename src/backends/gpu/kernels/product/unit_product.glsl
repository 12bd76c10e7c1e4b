// A product of matrices on a GPU's matrix units. The factors are float32 in memory, and are rounded
// on their way into shared memory. Each subgroup keeps the sums of THREAD_ROWS by THREAD_COLUMNS
// results in fragments. The next tiles are read while these are multiplied.
//
// No thread knows which elements of a fragment it holds. So the sums pass through shared memory
// once more, a fragment at a time, before the epilogue.

#include "factors.glsl"
#include "matrix_units.glsl"

const int ROW_UNITS = THREAD_ROWS / UNIT_ROWS;
const int COLUMN_UNITS = THREAD_COLUMNS / UNIT_COLUMNS;

// A tile is lines of quads, in the direction in which they were read. The padding keeps a
// fragment's lines in different banks.
#define LINES(side) (QUADS_RUN_DEEP(side) ? TILE_OUTER(side) : TILE_DEPTH)
#define PITCH(side) \
  (QUADS_RUN_DEEP(side) ? TILE_DEPTH / 4 + (TF32 != 0 ? 1 : 2) : TILE_OUTER(side) / 4 + 2)
const int STAGE = LINES(0) * PITCH(0) + LINES(1) * PITCH(1);
const int UNIT_QUADS = UNIT_ROWS * UNIT_COLUMNS / 4;
SHARED_FOR_UNITS Quad tiles[2 * STAGE];
SHARED_FOR_UNITS uvec4 results[THREADS / SUBGROUP * UNIT_QUADS];

inline int element_at(int side, int outer, int depth) {
  int at = QUADS_RUN_DEEP(side) ? outer * PITCH(side) + (depth >> 2) : depth * PITCH(side) + (outer >> 2);
  return side * LINES(0) * PITCH(0) + at;
}

#define STORE_QUADS(stage)                                                             \
  UNROLL for (int q = 0; q < ALL_QUADS; ++q) {                                         \
    int at = (stage) + element_at(side_of(q), quad_outer(q), quad_depth(side_of(q)));  \
    if (has_quad(q)) tiles[at] = to_quad(quads[q]);                                    \
  }

inline void kernel() {
  Work work = block_work();
  DECLARE_QUADS(work)
  READ_QUADS(work.first_depth)

  int subgroup = quotient(thread_id(), SUBGROUP);
  int first_row = quotient(subgroup, TILE_COLUMNS / THREAD_COLUMNS) * THREAD_ROWS;
  int first_column = modulo(subgroup, TILE_COLUMNS / THREAD_COLUMNS) * THREAD_COLUMNS;
  Sums sums[ROW_UNITS][COLUMN_UNITS];
  UNROLL for (int r = 0; r < ROW_UNITS; ++r) {
    UNROLL for (int c = 0; c < COLUMN_UNITS; ++c) sums[r][c] = zero_sums();
  }

  STORE_QUADS(0)
  barrier();
  NO_UNROLL for (int turn = 0; turn < work.steps; ++turn) {
    int stage = (turn & 1) * STAGE;
    bool has_next = turn + 1 < work.steps;
    if (has_next) READ_QUADS(work.first_depth + (turn + 1) * TILE_DEPTH)

    UNROLL for (int depth = 0; depth < TILE_DEPTH; depth += UNIT_DEPTH) {
      FragmentB b[COLUMN_UNITS];
      UNROLL for (int c = 0; c < COLUMN_UNITS; ++c) {
        LOAD_B(b[c], tiles, stage + element_at(1, first_column + c * UNIT_COLUMNS, depth), PITCH(1));
      }
      UNROLL for (int r = 0; r < ROW_UNITS; ++r) {
        FragmentA a;
        LOAD_A(a, tiles, stage + element_at(0, first_row + r * UNIT_ROWS, depth), PITCH(0));
        UNROLL for (int c = 0; c < COLUMN_UNITS; ++c) multiply_add(a, b[c], sums[r][c]);
      }
    }

    if (has_next) STORE_QUADS(STAGE - stage)
    barrier();
  }

  UNROLL for (int r = 0; r < ROW_UNITS; ++r) {
    UNROLL for (int c = 0; c < COLUMN_UNITS; ++c) {
      STORE_SUMS(sums[r][c], results, subgroup * UNIT_QUADS, UNIT_COLUMNS / 4);
      subgroup_barrier();
      UNROLL for (int first = 0; first < UNIT_QUADS; first += SUBGROUP) {
        int i = first + modulo(thread_id(), SUBGROUP);
        if (UNIT_QUADS % SUBGROUP != 0 && i >= UNIT_QUADS) continue;
        uvec4 bits = results[subgroup * UNIT_QUADS + i];
        vec4 quad = vec4(uintBitsToFloat(bits.x), uintBitsToFloat(bits.y), uintBitsToFloat(bits.z),
                         uintBitsToFloat(bits.w));
        int row = first_row + r * UNIT_ROWS + quotient(i, UNIT_COLUMNS / 4);
        int column = first_column + c * UNIT_COLUMNS + 4 * modulo(i, UNIT_COLUMNS / 4);
        store_in_tile(work, row, column, finished_in_tile(work, row, column, quad));
      }
      subgroup_barrier();
    }
  }
}
