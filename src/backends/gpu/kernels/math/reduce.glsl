// Reduces a printed formula, `term(kept, reduced)`, to OUTPUTS results of TERMS terms each.
//
// A thread loads WIDTH neighbours in memory at once. With BY_COLUMNS they belong to neighbouring
// results, and so do neighbouring threads; without it, they are terms of one result. LANES threads
// share a result, and each has BATCH loads in flight. If that leaves too few blocks, SPLITS of them
// take turns at the terms, and each stores a result of its own for a second launch.
//
// A float32 sum of many terms drifts. So a batch is summed first, and what its addition to the
// running sum loses is summed apart.

#define GROUPS (THREADS / LANES)
#if BY_COLUMNS
#define RESULTS WIDTH
#define TERM_STEP 1
#define LANE_STEP GROUPS
#else
#define RESULTS 1
#define TERM_STEP WIDTH
#define LANE_STEP 1
#endif

#if WIDTH == 4
#define VECTOR vec4
#define PART(v, k) v[k]
#else
#define VECTOR TOTAL
#define PART(v, k) v
#endif

#if LANES > 1
shared TOTAL lane_totals[RESULTS * THREADS];
#endif

inline void kernel() {
  int lane = thread_id() / LANE_STEP % LANES;
  int group = BY_COLUMNS != 0 ? thread_id() % GROUPS : thread_id() / LANES;
  int tiles = (OUTPUTS / RESULTS + GROUPS - 1) / GROUPS;
  int split = block_id() / tiles;
  int first = (block_id() % tiles * GROUPS + group) * RESULTS;
  int kept = min(first, OUTPUTS - RESULTS);

  TOTAL totals[WIDTH];
  float lost[WIDTH];
  UNROLL for (int k = 0; k < WIDTH; ++k) {
    totals[k] = IDENTITY;
    lost[k] = 0.0f;
  }
  int turns = (TERMS / TERM_STEP + BATCH * LANES - 1) / (BATCH * LANES);
  NO_UNROLL for (int turn = split; turn < turns; turn += SPLITS) {
    int start = (turn * BATCH * LANES + lane) * TERM_STEP;
    // Past the end it loads the last terms again, since a branch would keep the loads apart.
    VECTOR terms[BATCH];
    UNROLL for (int b = 0; b < BATCH; ++b)
      terms[b] = term(kept, min(start + b * LANES * TERM_STEP, TERMS - TERM_STEP));
    UNROLL for (int k = 0; k < WIDTH; ++k) {
      TOTAL batch = start < TERMS ? PART(terms[0], k) : IDENTITY;
      UNROLL for (int b = 1; b < BATCH; ++b)
        batch = combine(batch, start + b * LANES * TERM_STEP < TERMS ? PART(terms[b], k) : IDENTITY);
      TOTAL total = combine(totals[k], batch);
#if COMPENSATES
      lost[k] += sum_error_f32(totals[k], batch, total);
#endif
      totals[k] = total;
    }
  }
  UNROLL for (int k = 0; k < WIDTH; ++k) {
#if COMPENSATES
    if (abs(totals[k]) < INFINITY_F32) totals[k] = add_f32(totals[k], lost[k]);
#endif
    if (k >= RESULTS) totals[0] = combine(totals[0], totals[k]);
  }

#if LANES > 1
  // In each round the upper half of the lanes hands its totals to the lower half.
  UNROLL for (int receivers = LANES / 2; receivers > 0; receivers /= 2) {
    if (lane >= receivers && lane < 2 * receivers) {
      UNROLL for (int k = 0; k < RESULTS; ++k) lane_totals[k * THREADS + thread_id()] = totals[k];
    }
    barrier();
    if (lane < receivers) {
      UNROLL for (int k = 0; k < RESULTS; ++k) {
        totals[k] =
            combine(totals[k], lane_totals[k * THREADS + thread_id() + receivers * LANE_STEP]);
      }
    }
  }
#endif

  if (lane > 0 || first >= OUTPUTS) return;
#if RESULTS == 4
  store4_y(split * OUTPUTS + first,
           vec4(finish(totals[0]), finish(totals[1]), finish(totals[2]), finish(totals[3])));
#else
  store_y(split * OUTPUTS + first, finish(totals[0]));
#endif
}
