// Concat and Split. Moves some neighbouring parts into the rows of `whole` if it JOINS, and else
// out of them. Together they have COLUMNS of its WIDTH, from column FIRST on.

#if JOINS
#define PART(k)                                                   \
  if (column >= 0 && column < WIDTH_##k)                          \
    value = LOAD_LANES(part_##k, row * WIDTH_##k + column);       \
  column -= WIDTH_##k;
#else
#define PART(k)                                                   \
  if (column >= 0 && column < WIDTH_##k)                          \
    STORE_LANES(part_##k, row * WIDTH_##k + column, value);       \
  column -= WIDTH_##k;
#endif

inline void kernel() {
  if (global_id() >= ITEMS) return;
  int row = global_id() * LANES / COLUMNS;
  int column = global_id() * LANES % COLUMNS;
  int at = row * WIDTH + FIRST + column;
#if JOINS
  Lanes value = Lanes(0u);
  EACH_PART
  STORE_LANES(whole, at, value);
#else
  Lanes value = LOAD_LANES(whole, at);
  EACH_PART
#endif
}
