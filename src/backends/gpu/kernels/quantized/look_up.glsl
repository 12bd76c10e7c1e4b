// Takes COUNT bytes through a table, four to a thread.

inline void kernel() {
  int first = 4 * global_id();
  if (first + 4 > COUNT) {
    for (int i = first; i < COUNT; ++i) store_y(i, load_table(int(load_x(i))));
    return;
  }
  uint word = load_word_x(first);
  uint result = 0u;
  UNROLL for (int bit = 0; bit < 32; bit += 8) result |= load_table(int(word >> bit & 255u)) << bit;
  store_word_y(first, result);
}
