// Copies `x` to `y`, its first two operands, unless the plan has given them the same memory.

inline void kernel() {
  if (ADDRESS(0) == ADDRESS(1)) return;
  for (int item = global_id(); item < PICKS; item += BLOCKS * THREADS)
    STORE_LANES(y, item * LANES, LOAD_LANES(x, item * LANES));
}
