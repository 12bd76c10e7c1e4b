// Takes a small recurrent layer from step FIRST to before END in one launch. A block has all hidden
// units of one sequence in one direction, so a barrier is all that separates the steps. The state
// is in shared memory, twice, so that a step may write one copy while it reads the other. If it
// HOLDS_WEIGHTS, they stay in registers.

#include "cell.glsl"

#define AFTER_RESET (2 * HIDDEN)
shared float states[3 * HIDDEN];

struct Weights {
  Lanes of_terms[HOLDS_WEIGHTS != 0 ? TERMS * GATES : 1];
};

// This thread's products of gates `first` to before `end`, with the state at `state`.
inline vec4 products(Unit unit, INOUT(Weights) held, int first, int end, int state) {
  vec4 sums = vec4(0.0f);
#if HOLDS_WEIGHTS
#define WEIGHTS(g) held.of_terms[term * GATES + g]
  UNROLL
#else
#define WEIGHTS(g) weights_of(unit, g, column)
  NO_UNROLL
#endif
  for (int term = 0; term < TERMS; ++term) {
    int column = column_of(term);
    if (column >= 0) {
      Lanes h;
      UNROLL for (int l = 0; l < LANES; ++l) LANE(h, l) = states[state + column + l];
      UNROLL for (int g = 0; g < GATES; ++g) {
        if (g >= first && g < end) sums[g] += INNER_PRODUCT(WEIGHTS(g), h);
      }
    }
  }
  UNROLL for (int g = 0; g < GATES; ++g) {
    if (g >= first && g < end) sums[g] = sum_of_slices(sums[g]);
  }
  return sums;
}

inline void kernel() {
  Unit unit;
  unit.direction = block_id() % DIRECTIONS;
  unit.row = block_id() / DIRECTIONS;
  unit.index = min(thread_id() / SLICES, HIDDEN - 1);
  bool writes = thread_id() == unit.index * SLICES;

  Weights held;
#if HOLDS_WEIGHTS
  UNROLL for (int i = 0; i < TERMS * GATES; ++i)
    held.of_terms[i] = weights_of(unit, i % GATES, max(column_of(i / GATES), 0));
#endif
  int count = length_of(unit);
  float h = previous_h(unit, count);
  float c = previous_c(unit, count);
  vec4 biases = biases_of(unit);
  vec4 x = inputs_of(unit, FIRST);

  NO_UNROLL for (int step = FIRST; step < END; ++step) {
    int state = step % 2 * HIDDEN;
    if (writes) states[state + unit.index] = h;
    barrier();
    vec4 next_x = inputs_of(unit, step + 1);
    vec4 sums = biases + products(unit, held, 0, EARLY_GATES, state);
#if RESETS_FIRST
    if (writes) states[AFTER_RESET + unit.index] = reset_gate(unit, x, sums) * h;
    barrier();
    sums += products(unit, held, 2, 3, AFTER_RESET);
#endif
    int time = time_of(unit, step);
    if (time < count) advance(unit, x, sums, h, c);
    if (writes) store_step(unit, time, time < count ? h : 0.0f);
    x = next_x;
  }
  if (writes) store_state(unit, h, c);
}
