// Applies the updates of a scatter, whose `keys` are sorted by target. One thread takes some lanes
// of one target through all of its updates, in their order. So no atomics are needed, and a result
// is the same in each run.
//
// The trap is a target with thousands of updates, such as the embedding of a padding token. So a
// launch that FOLDS first merges each CHUNK of neighbouring keys that have one target.

// Negative after a fault.
inline int target_at(int place) { return int(uint(load_keys(place) >> 32)); }

inline Lanes update_at(int place, int column) {
  return LOAD_LANES(updates, int(uint(load_keys(place))) * RUN + column);
}

#if MERGE == MERGE_NONE

inline void kernel() {
  if (global_id() >= ITEMS) return;
  int place = global_id() * LANES / RUN;
  int column = global_id() * LANES % RUN;
  int target = target_at(place);
  if (target >= 0 && (place == COUNT - 1 || target_at(place + 1) != target))
    STORE_LANES(y, target + column, update_at(place, column));
}

#else

#define IN_FLIGHT 8

inline Lanes merged(Lanes held, Lanes update) {
#if MERGE == MERGE_MUL
  return held * update;
#elif MERGE == MERGE_MAX || MERGE == MERGE_MIN
  UNROLL for (int l = 0; l < LANES; ++l) {
    bool wins = MERGE == MERGE_MAX ? LANE(update, l) > LANE(held, l) : LANE(update, l) < LANE(held, l);
    if (wins || isnan(float(LANE(update, l)))) LANE(held, l) = LANE(update, l);
  }
  return held;
#else
  return held + update;
#endif
}

// Merges `TERM(i, column)` into `value`, for `i` from `begin` to before `end`.
#define MERGE_ALL(TERM, begin, end)                                      \
  for (int i = begin; i < end; i += IN_FLIGHT) {                         \
    Lanes terms[IN_FLIGHT];                                              \
    UNROLL for (int j = 0; j < IN_FLIGHT; ++j)                           \
      terms[j] = TERM(min(i + j, end - 1), column);                      \
    UNROLL for (int j = 0; j < IN_FLIGHT; ++j) {                         \
      if (i + j < end) value = merged(value, terms[j]);                  \
    }                                                                    \
  }

#if FOLDS

inline void kernel() {
  if (global_id() >= ITEMS) return;
  int first = global_id() * LANES / RUN * CHUNK;
  int column = global_id() * LANES % RUN;
  if (target_at(first) != target_at(first + CHUNK - 1)) return;
  Lanes value = update_at(first, column);
  MERGE_ALL(update_at, first + 1, first + CHUNK)
  STORE_LANES(chunks, global_id() * LANES, value);
}

#else

inline Lanes chunk_at(int chunk, int column) { return LOAD_LANES(chunks, chunk * RUN + column); }

// The place after the last key of `target`, by steps that double and then halve.
inline int end_of(int target, int first) {
  int last = first;
  int leap = 1;
  for (; leap < COUNT - last && target_at(last + leap) == target; leap *= 2) last += leap;
  for (leap /= 2; leap > 0; leap /= 2) {
    if (leap < COUNT - last && target_at(last + leap) == target) last += leap;
  }
  return last + 1;
}

inline void kernel() {
  if (global_id() >= ITEMS) return;
  int first = global_id() * LANES / RUN;
  int column = global_id() * LANES % RUN;
  int target = target_at(first);
  if (target < 0 || (first > 0 && target_at(first - 1) == target)) return;
  Lanes value = merged(LOAD_LANES(y, target + column), update_at(first, column));
  int end = end_of(target, first);
  int chunks_begin = min((first + CHUNK) / CHUNK * CHUNK, end);
  int chunks_end = max(end / CHUNK * CHUNK, chunks_begin);
  MERGE_ALL(update_at, first + 1, chunks_begin)
  MERGE_ALL(chunk_at, chunks_begin / CHUNK, chunks_end / CHUNK)
  MERGE_ALL(update_at, chunks_end, end)
#if MERGE == MERGE_MEAN
  value = value / float(end - first + 1);
#endif
  STORE_LANES(y, target + column, value);
}

#endif
#endif
