// One hidden unit of an RNN, GRU or LSTM, which have 1, 3 and 4 GATES. A vec4 holds a number for
// each gate, in ONNX's order. The binder prints `activation(direction, function, x)`.

// A unit's products are shared among SLICES neighbouring threads, each with TERMS of `Lanes`.
#define TERMS ((HIDDEN / LANES + SLICES - 1) / SLICES)

// A GRU that RESETS_FIRST multiplies the state by its reset gate before its last product.
#define EARLY_GATES (RESETS_FIRST != 0 ? 2 : GATES)

#if LANES == 4
#define INNER_PRODUCT(a, b) dot(a, b)
#else
#define INNER_PRODUCT(a, b) ((a) * (b))
#endif

struct Unit {
  int direction;
  int row;  // Of the batch
  int index;
};

inline int state_of(Unit unit) { return (unit.direction * BATCH + unit.row) * HIDDEN + unit.index; }

inline int time_of(Unit unit, int step) {
  return REVERSES != 0 || unit.direction == 1 ? STEPS - 1 - step : step;
}

inline int length_of(Unit unit) {
#if HAS_LENGTHS
  int count = load_lengths(unit.row);
  if (count < 0 || count > STEPS) report_fault(int64_t(count));
  return count;
#else
  return STEPS;
#endif
}

// The state before the launch. A sequence of no steps ends in zeros.
inline float previous_h(Unit unit, int count) {
#if HAS_H
  if (count > 0) return load_h(state_of(unit));
#endif
  return 0.0f;
}

inline float previous_c(Unit unit, int count) {
#if HAS_C
  if (count > 0) return load_c(state_of(unit));
#endif
  return 0.0f;
}

inline void store_state(Unit unit, float h, float c) {
  store_next_h(state_of(unit), h);
#if GATES == 4
  store_next_c(state_of(unit), c);
#endif
}

inline void store_step(Unit unit, int time, float h) {
  store_y(time * DIRECTIONS * BATCH * HIDDEN + state_of(unit), h);
}

inline vec4 inputs_of(Unit unit, int step) {
  int first = ((time_of(unit, step) * BATCH + unit.row) * DIRECTIONS + unit.direction) * GATES;
  vec4 x = vec4(0.0f);
  UNROLL for (int g = 0; g < GATES; ++g)
    x[g] = step < STEPS ? load_x((first + g) * HIDDEN + unit.index) : 0.0f;
  return x;
}

inline vec4 biases_of(Unit unit) {
  vec4 biases = vec4(0.0f);
#if HAS_BIAS
  UNROLL for (int g = 0; g < GATES; ++g)
    biases[g] = load_bias((unit.direction * GATES + g) * HIDDEN + unit.index);
#endif
  return biases;
}

// Where a term of this thread starts in the state, or -1 if that is past its end.
inline int column_of(int term) {
  int column = (term * SLICES + thread_id() % SLICES) * LANES;
  return HIDDEN % (SLICES * LANES) == 0 || column < HIDDEN ? column : -1;
}

inline Lanes weights_of(Unit unit, int g, int column) {
  return LOAD_LANES(weights, ((unit.direction * GATES + g) * HIDDEN + unit.index) * HIDDEN + column);
}

inline float sum_of_slices(float sum) {
  UNROLL for (int mask = 1; mask < SLICES; mask *= 2) sum += shuffle_xor(sum, mask);
  return sum;
}

inline float gate(Unit unit, int function, float x) {
#ifdef CLIP
  x = clamp_f32(x, -CLIP, CLIP);
#endif
  return activation(unit.direction, function, x);
}

inline float reset_gate(Unit unit, vec4 x, vec4 sums) { return gate(unit, 0, x.y + sums.y); }

inline float lstm_gate(Unit unit, int g, float sum, float c) {
#if HAS_PEEPHOLES
  sum += load_peepholes((unit.direction * 3 + g) * HIDDEN + unit.index) * c;
#endif
  return gate(unit, 0, sum);
}

// Takes one step. `sums` are the products with the state, and their biases.
inline void advance(Unit unit, vec4 x, vec4 sums, INOUT(float) h, INOUT(float) c) {
  vec4 total = x + sums;
#if GATES == 1
  h = gate(unit, 0, total.x);
#elif GATES == 3
  float candidate =
      gate(unit, 1, RESETS_FIRST != 0 ? total.z : sums.z * reset_gate(unit, x, sums) + x.z);
  h = (h - candidate) * gate(unit, 0, total.x) + candidate;
#else
  float admitted = lstm_gate(unit, 0, total.x, c);
  float kept = COUPLES_GATES != 0 ? 1.0f - admitted : lstm_gate(unit, 2, total.z, c);
  c = c * kept + gate(unit, 1, total.w) * admitted;
  h = activation(unit.direction, 2, c) * lstm_gate(unit, 1, total.y, c);
#endif
}
