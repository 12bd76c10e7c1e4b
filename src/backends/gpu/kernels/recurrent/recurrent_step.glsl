// Step FIRST of a large recurrent layer. A few threads take one hidden unit of ROWS sequences, so
// that they load its weights once for all of those, and then each finishes one sequence. A GRU that
// RESETS_FIRST needs a launch before that, which ONLY_RESETS the state.

#include "cell.glsl"

#if ONLY_RESETS
#define NEEDS(g) (g == 1)
#else
#define NEEDS(g) (RESETS_FIRST == 0 || g != 1)
#endif

inline void kernel() {
  int groups = (HIDDEN * SLICES + THREADS - 1) / THREADS;
  int index = (block_id() % groups * THREADS + thread_id()) / SLICES;
  int slice = thread_id() % SLICES;
  int first_row = block_id() / groups / DIRECTIONS * ROWS;
  Unit unit;
  unit.direction = block_id() / groups % DIRECTIONS;
  unit.row = min(first_row + slice % ROWS, BATCH - 1);
  unit.index = min(index, HIDDEN - 1);

  int count = length_of(unit);
  float h = previous_h(unit, count);
  float c = previous_c(unit, count);
  vec4 x = inputs_of(unit, FIRST);
  vec4 sums = biases_of(unit);

#if HAS_H
  vec4 of_rows[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) of_rows[r] = vec4(0.0f);
  NO_UNROLL for (int first = 0; first < TERMS; first += IN_FLIGHT) {
    UNROLL for (int term = 0; term < IN_FLIGHT; ++term) {
      int column = column_of(min(first + term, TERMS - 1));
      bool counts = column >= 0 && (TERMS % IN_FLIGHT == 0 || first + term < TERMS);
      Lanes w[GATES];
      UNROLL for (int g = 0; g < GATES; ++g) w[g] = weights_of(unit, g, max(column, 0));
      UNROLL for (int r = 0; r < ROWS; ++r) {
        int at = (unit.direction * BATCH + min(first_row + r, BATCH - 1)) * HIDDEN + max(column, 0);
        Lanes state = LOAD_LANES(h, at);
        UNROLL for (int g = 0; g < GATES; ++g) {
#if RESETS_FIRST && !ONLY_RESETS
          if (g == 2) state = LOAD_LANES(after_reset, at);
#endif
          if (NEEDS(g)) of_rows[r][g] += counts ? INNER_PRODUCT(w[g], state) : 0.0f;
        }
      }
    }
  }
  UNROLL for (int r = 0; r < ROWS; ++r) {
    UNROLL for (int g = 0; g < GATES; ++g) {
      float sum = NEEDS(g) ? sum_of_slices(of_rows[r][g]) : 0.0f;
      sums[g] += r == slice ? sum : 0.0f;
    }
  }
#endif

  if (index >= HIDDEN || slice >= ROWS || first_row + slice >= BATCH) return;
#if ONLY_RESETS
  store_after_reset(state_of(unit), reset_gate(unit, x, sums) * h);
#else
  int time = time_of(unit, FIRST);
  if (FIRST < STEPS) {
    if (time < count) advance(unit, x, sums, h, c);
    store_step(unit, time, time < count ? h : 0.0f);
  }
  store_state(unit, h, c);
#endif
}
