// Running totals along FIBERS fibers of SIZE elements, which lie INNER apart.
//
// LANES threads share a fiber, and each has a stretch of it. A thread totals its stretch, gets the
// total of those before it by a scan through shared memory, and walks its stretch again to store.
// The CPU sums floats in float64, so here a sum carries along what its roundings lost.

#define GROUPS (THREADS / LANES)

shared TOTAL scanned[THREADS];

inline float log_add_exp(float a, float b) {
  float peak = max_f32(a, b);
  return isinf(peak) ? peak : peak + log1p_f32(exp_f32(-abs(a - b)));
}

inline TOTAL combine(TOTAL a, TOTAL b) { return COMBINED; }

inline void advance(INOUT(TOTAL) total, INOUT(TOTAL) lost, TOTAL x) {
  TOTAL next = combine(total, x);
#if COMPENSATES
  lost = abs(next) < INFINITY_F32 ? lost + sum_error_f32(total, x, next) : 0.0f;
#endif
  total = next;
}

inline void kernel() {
  int lane = thread_id() / GROUPS;
  int fiber = block_id() * GROUPS + thread_id() % GROUPS;
  int origin = fiber / INNER * SIZE * INNER + fiber % INNER + (REVERSE != 0 ? (SIZE - 1) * INNER : 0);
  int stride = REVERSE != 0 ? -INNER : INNER;
  int stretch = (SIZE + LANES - 1) / LANES;
  int begin = lane * stretch;
  int end = fiber < FIBERS ? min(begin + stretch, SIZE) : 0;

  TOTAL total = IDENTITY;
  TOTAL lost = TOTAL(0);
#if LANES > 1
  for (int i = begin; i < end; ++i) advance(total, lost, TOTAL(load_x(origin + i * stride)));
  scanned[thread_id()] = total + lost;
  UNROLL for (int distance = GROUPS; distance < THREADS; distance *= 2) {
    barrier();
    TOTAL earlier = thread_id() >= distance ? scanned[thread_id() - distance] : IDENTITY;
    barrier();
    scanned[thread_id()] = combine(earlier, scanned[thread_id()]);
  }
  barrier();
  total = lane > 0 ? scanned[thread_id() - GROUPS] : IDENTITY;
  lost = TOTAL(0);
#endif
  for (int i = begin; i < end; ++i) {
    TOTAL before = total + lost;
    advance(total, lost, TOTAL(load_x(origin + i * stride)));
    store_y(origin + i * stride, y_type(EXCLUSIVE != 0 ? before : total + lost));
  }
}
