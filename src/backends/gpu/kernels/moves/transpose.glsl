// Transposes a stack of matrices, whose rows are dense in `x` and whose columns are dense in `y`. A
// block passes one tile through shared memory, so that both its loads and its stores are coalesced.
// The tile is as thin as the matrix, which for an image may have only 3 rows.

// The padding spreads a warp's reads of some columns over all banks.
#define PITCH (TILE_COLUMNS + (TILE_ROWS < 32 ? 32 / TILE_ROWS : 1))
#define ROUNDS (TILE_ROWS * TILE_COLUMNS / THREADS)

shared x_type tile[TILE_ROWS * PITCH];

inline void kernel() {
  int across = (COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS;
  int down = (ROWS + TILE_ROWS - 1) / TILE_ROWS;
  int left = block_id() % across * TILE_COLUMNS;
  int top = block_id() / across % down * TILE_ROWS;
  int matrix = block_id() / across / down;

  int from = OFFSET + source(matrix);
  x_type values[ROUNDS];
  UNROLL for (int r = 0; r < ROUNDS; ++r) {
    int i = r * THREADS + thread_id();
    values[r] = load_x(from + min(top + i / TILE_COLUMNS, ROWS - 1) * ROW_STRIDE +
                       min(left + i % TILE_COLUMNS, COLUMNS - 1));
  }
  UNROLL for (int r = 0; r < ROUNDS; ++r) {
    int i = r * THREADS + thread_id();
    tile[i / TILE_COLUMNS * PITCH + i % TILE_COLUMNS] = values[r];
  }
  barrier();

  int to = target(matrix);
  UNROLL for (int r = 0; r < ROUNDS; ++r) {
    int row = (r * THREADS + thread_id()) % TILE_ROWS;
    int column = (r * THREADS + thread_id()) / TILE_ROWS;
    if (top + row < ROWS && left + column < COLUMNS)
      store_y(to + (left + column) * COLUMN_STRIDE + top + row, tile[row * PITCH + column]);
  }
}
