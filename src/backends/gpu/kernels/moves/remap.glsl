// Copies by a map of positions for each axis: `y[i][j] = x[source(i)][source(j)]`. The file that
// includes this defines `SOURCE(k, position)` for axis k, where a negative source stands for FILL.

#define KEPT(k) at += rest % SIZE_##k * STRIDE_##k; rest /= SIZE_##k;
#define MAPPED(k)                              \
  from = SOURCE(k, rest % SIZE_##k);           \
  is_inside = is_inside && from >= 0;          \
  at += from * STRIDE_##k;                     \
  rest /= SIZE_##k;

inline Lanes pick(int i) {
  int rest = i;
  int at = 0;
  int from;
  bool is_inside = true;
  EACH_AXIS
  return is_inside ? LOAD_LANES(x, at) : Lanes(FILL);
}

#include "pick.glsl"
