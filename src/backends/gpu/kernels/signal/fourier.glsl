// Short discrete Fourier transforms, by their definition. That takes LENGTH products for each bin,
// but serves any length in one launch. A thread sums one bin of a GROUP of signals, which share its
// look-ups of the roots of unity. The inverse is the forward transform between two conjugations.

#define GROUP 4

shared float roots[2 * LENGTH];

inline void kernel() {
  for (int i = thread_id(); i < 2 * LENGTH; i += THREADS) roots[i] = load_table(i);
  barrier();
  if (global_id() >= ITEMS) return;
  int bin = global_id() % BINS;
  int first = global_id() / BINS * GROUP;
  float flip = INVERSE != 0 ? -1.0f : 1.0f;

  ivec4 starts = ivec4(0);
  UNROLL for (int s = 0; s < GROUP; ++s) starts[s] = start_of(min(first + s, SIGNALS - 1));
  vec4 real_sums = vec4(0.0f);
  vec4 imaginary_sums = vec4(0.0f);
  int turn = 0;
  for (int i = 0; i < POINTS; ++i) {
    // A real output's signal is the first half of a symmetric one.
    float weight = REAL_OUTPUT != 0 && i > 0 && 2 * i < LENGTH ? 2.0f : 1.0f;
#if WINDOWED
    weight *= load_window(i);
#endif
    float cosine = weight * roots[turn];
    float sine = weight * roots[LENGTH + turn];
    UNROLL for (int s = 0; s < GROUP; ++s) {
      float re = load_x(starts[s] + i * STEP);
      real_sums[s] += re * cosine;
      imaginary_sums[s] += re * sine;
#if PARTS == 2
      float im = flip * load_x(starts[s] + i * STEP + 1);
      real_sums[s] -= im * sine;
      imaginary_sums[s] += im * cosine;
#endif
    }
    turn += turn + bin < LENGTH ? bin : bin - LENGTH;
  }

  float scale = INVERSE != 0 ? 1.0f / float(LENGTH) : 1.0f;
  UNROLL for (int s = 0; s < GROUP; ++s) {
    int signal = first + s;
    int at = (signal / INNER * BINS + bin) * INNER + signal % INNER;
    if (signal < SIGNALS) {
      store_y(REAL_OUTPUT != 0 ? at : 2 * at, scale * real_sums[s]);
      if (REAL_OUTPUT == 0) store_y(2 * at + 1, flip * scale * imaginary_sums[s]);
    }
  }
}
