// Writes all of `y`, in order. The file that includes this defines `Lanes pick(int i)`, which gives
// the elements from `i` on. A thread loads ROUNDS of them before it stores the first, since a few
// narrow loads in flight would leave the memory idle.

inline void kernel() {
  int first = block_id() * THREADS * ROUNDS + thread_id();
  Lanes values[ROUNDS];
  UNROLL for (int r = 0; r < ROUNDS; ++r)
    values[r] = pick(min(first + r * THREADS, PICKS - 1) * LANES);
  UNROLL for (int r = 0; r < ROUNDS; ++r) {
    int item = first + r * THREADS;
    if (item < PICKS) STORE_LANES(y, item * LANES, values[r]);
  }
}
