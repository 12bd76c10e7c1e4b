// One block adds the PARTS pairs of sums that a loss's first launch has left.

#include "loss_sums.glsl"

inline void kernel() {
  float first = 0.0f;
  float second = 0.0f;
  for (int i = thread_id(); i < PARTS; i += THREADS) {
    first += load_parts(2 * i);
    second += load_parts(2 * i + 1);
  }
  add_up(first, second);
}
