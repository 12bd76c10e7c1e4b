// Computes printed formulas at COUNT positions, WIDTH to a thread. Each position that is left over
// has a thread of its own.

inline void kernel() {
  int i = WIDTH * global_id();
#if WIDTH == 1
  if (i < COUNT) compute(i);
#else
  if (i + 4 <= COUNT) compute4(i);
#if HAS_REST
  int rest = global_id() - COUNT / 4;
  if (rest >= 0 && rest < COUNT % 4) compute(COUNT - 1 - rest);
#endif
#endif
}
