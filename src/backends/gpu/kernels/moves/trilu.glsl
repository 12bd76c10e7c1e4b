// Keeps one triangle of each matrix, and zeroes the other.

inline Lanes pick(int i) {
  int64_t diagonal = int64_t(i % COLUMNS - i / COLUMNS % ROWS);
  bool is_kept = UPPER != 0 ? diagonal >= int64_t(SHIFT) : diagonal <= int64_t(SHIFT);
  return is_kept ? load_x(i) : Lanes(0u);
}

#include "pick.glsl"
