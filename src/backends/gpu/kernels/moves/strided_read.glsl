// Reads `x` with strides. The lanes are STEP apart there, and one load takes them if IS_DENSE.

inline Lanes pick(int i) {
  int at = OFFSET + source(i);
#if IS_DENSE || LANES == 1
  return LOAD_LANES(x, at);
#else
  return Lanes(load_x(at), load_x(at + STEP), load_x(at + 2 * STEP), load_x(at + 3 * STEP));
#endif
}

#include "pick.glsl"
