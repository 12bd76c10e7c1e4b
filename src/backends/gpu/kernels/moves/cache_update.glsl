// Writes STEPS rows of INNER elements into each cache of SIZE rows, from its sample's START on.

inline void kernel() {
  if (global_id() >= ITEMS) return;
  int i = global_id() * LANES;
  int cache = i / INNER / STEPS;
  int64_t start = int64_t(START(cache / CACHES_PER_SAMPLE));
#if CIRCULAR
  int first = start >= int64_t(0) ? int(start % int64_t(SIZE))
                                  : SIZE - 1 - int((int64_t(-1) - start) % int64_t(SIZE));
#else
  if (start < int64_t(0) || start > int64_t(SIZE - STEPS)) {
    report_fault(start);
    return;
  }
  int first = int(start);
#endif
  int row = i / INNER % STEPS;
  row += row < SIZE - first ? first : first - SIZE;
  STORE_LANES(y, (cache * SIZE + row) * INNER + i % INNER, LOAD_LANES(update, i));
}
