// Stores the sums of a product: as they are if the sum is split over blocks, and else with the bias
// and through the epilogue. A result is WIDE if every row starts and ends with a whole quad.
//
// `finished` does all the loading, so that a thread can call it for many quads before it stores one.

#include "division.glsl"

#if IS_PARTIAL
inline vec4 finished(int batch, int row, int column, vec4 sums) { return sums; }

inline void store_quad(int batch, int split, int row, int column, vec4 sums) {
  int quads = (COLUMNS + 3) / 4;
  store4_partial(((split * BATCHES + batch) * ROWS + row) * quads * 4 + column, sums);
}
#else
inline vec4 finished(int batch, int row, int column, vec4 sums) {
  int at = result_start(batch) + row * RESULT_STRIDE + column;
  int channel = batch * COLUMNS + column;
#if RESULT_IS_WIDE
  return epilogue4(at, WITH_BIAS(sums, load4_bias(channel)));
#else
  UNROLL for (int i = 0; i < 4; ++i) {
    if (column + i < COLUMNS) sums[i] = epilogue(at + i, WITH_BIAS(sums[i], load_bias(channel + i)));
  }
  return sums;
#endif
}

inline void store_quad(int batch, int split, int row, int column, vec4 results) {
  int at = result_start(batch) + row * RESULT_STRIDE + column;
#if RESULT_IS_WIDE
  store4_epilogue_y(at, results);
#else
  UNROLL for (int i = 0; i < 4; ++i) {
    if (column + i < COLUMNS) store_epilogue_y(at + i, results[i]);
  }
#endif
}
#endif
