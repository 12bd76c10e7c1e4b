// The first step of a scatter. Each of COUNT items gets a key, with its target in the high half and
// its own number in the low half. A block sorts SORTED of them by Batcher's bitonic network. No two
// keys are equal, so the items of one target keep their order.

shared uint64_t held[SORTED];

inline void kernel() {
  int first = block_id() * SORTED;
  UNROLL for (int r = 0; r < SORTED / THREADS; ++r) {
    int i = r * THREADS + thread_id();
    int target = first + i < COUNT ? run_of(first + i) : -1;
    held[i] = uint64_t(uint(target)) << 32 | uint64_t(uint(first + i));
  }
  for (int width = 2; width <= SORTED; width *= 2) {
    for (int gap = width / 2; gap > 0; gap /= 2) {
      barrier();
      UNROLL for (int r = 0; r < SORTED / 2 / THREADS; ++r) {
        int pair = r * THREADS + thread_id();
        int i = 2 * pair - (pair & (gap - 1));
        uint64_t a = held[i];
        uint64_t b = held[i + gap];
        if ((a > b) == ((i & width) == 0)) {
          held[i] = b;
          held[i + gap] = a;
        }
      }
    }
  }
  barrier();
  for (int i = thread_id(); i < min(SORTED, COUNT - first); i += THREADS)
    store_keys(first + i, held[i]);
}
