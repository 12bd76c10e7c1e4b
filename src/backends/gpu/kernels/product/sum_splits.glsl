// Adds the partial sums of a product whose depth was split over blocks, and stores the result. PARTS
// threads share each quad, so that a few results with many splits do not wait for one long chain of
// loads. The order of the additions is fixed.

#include "product_result.glsl"

const int BLOCK_QUADS = THREADS / PARTS;
shared vec4 parts[THREADS];

inline void kernel() {
  int row_quads = (COLUMNS + 3) / 4;
  int quads = BATCHES * ROWS * row_quads;
  int part = quotient(thread_id(), BLOCK_QUADS);
  int quad = block_id() * BLOCK_QUADS + modulo(thread_id(), BLOCK_QUADS);

  vec4 total = vec4(0.0f);
  for (int first = 0; first < SPLITS; first += 8 * PARTS) {
    UNROLL for (int i = 0; i < 8; ++i) {
      int split = first + i * PARTS + part;
      total += split < SPLITS && quad < quads ? load4_partial(4 * (split * quads + quad)) : vec4(0.0f);
    }
  }
#if PARTS > 1
  parts[thread_id()] = total;
  barrier();
  if (part > 0) return;
  UNROLL for (int i = 1; i < PARTS; ++i) total += parts[i * BLOCK_QUADS + thread_id()];
#endif
  if (quad >= quads) return;
  int batch = quotient(quad, ROWS * row_quads);
  int row = modulo(quotient(quad, row_quads), ROWS);
  int column = 4 * modulo(quad, row_quads);
  store_quad(batch, 0, row, column, finished(batch, row, column, total));
}
