// Merges WAYS sorted lists of SORTED keys, a power of two, into one. A key's new place is the
// number of smaller keys, which binary searches of all lists find side by side.

inline void kernel() {
  if (global_id() >= ITEMS) return;
  uint64_t key = load_lists(global_id());
  int first_list = global_id() / SORTED / WAYS * WAYS;
  int lists = (ITEMS - 1) / SORTED + 1;
  int smaller[WAYS];
  UNROLL for (int way = 0; way < WAYS; ++way) smaller[way] = 0;
  for (int leap = SORTED; leap > 0; leap /= 2) {
    UNROLL for (int way = 0; way < WAYS; ++way) {
      int start = min(first_list + way, lists - 1) * SORTED;
      int count = first_list + way < lists ? min(SORTED, ITEMS - start) : 0;
      bool fits = leap <= count - smaller[way];
      uint64_t other = load_lists(fits ? start + smaller[way] + leap - 1 : 0);
      if (fits && other < key) smaller[way] += leap;
    }
  }
  int place = first_list * SORTED;
  UNROLL for (int way = 0; way < WAYS; ++way) place += smaller[way];
  store_keys(place, key);
}
