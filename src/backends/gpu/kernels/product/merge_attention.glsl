// Merges the results of an attention whose keys were split over blocks, a quad to a thread.

#include "attention_result.glsl"

inline void kernel() {
  if (global_id() >= ITEMS) return;
  int quad = modulo(global_id(), COLUMN_QUADS);
  int query = modulo(quotient(global_id(), COLUMN_QUADS), QUERIES);
  int batch = quotient(global_id(), COLUMN_QUADS * QUERIES);

  float most = LOWEST;
  float total = 0.0f;
  vec4 sums = vec4(0.0f);
  for (int split = 0; split < SPLITS; ++split) {
    int at = partial_at(batch, query, split);
    vec4 share = load4_partial(at + 4 * COLUMN_QUADS);
    float highest = max(most, share.x);
    float kept = exp(most - highest);
    float taken = exp(share.x - highest);
    total = total * kept + share.y * taken;
    sums = sums * kept + load4_partial(at + 4 * quad) * taken;
    most = highest;
  }
  store_attention(batch, query, quad, sums, total);
}
