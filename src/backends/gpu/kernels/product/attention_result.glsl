// Where an attention's results go.

#include "division.glsl"

#define LOWEST uintBitsToFloat(0xff7fffffu)
const int COLUMN_QUADS = (COLUMNS + 3) / 4;

// A split's share of a query: its sums, and then a quad that starts with its maximum and its total.
inline int partial_at(int batch, int query, int split) {
  return ((batch * QUERIES + query) * SPLITS + split) * 4 * (COLUMN_QUADS + 1);
}

#if !IS_PARTIAL
// `total` is the softmax's divisor. It is 0 if every key is masked, and NaN if a score is.
inline void store_attention(int batch, int query, int quad, vec4 sums, float total) {
  bool is_void = KEYS == 0 || (ZEROES_NAN != 0 && !(total > 0.0f));
  vec4 result = is_void ? vec4(0.0f) : sums / total;
  int at = y_start(batch) + query * y_row_stride + 4 * quad;
#if y_is_wide
  store4_y(at, result);
#else
  UNROLL for (int i = 0; i < 4; ++i) {
    if (4 * quad + i < COLUMNS) store_y(at + i, result[i]);
  }
#endif
}
#endif
