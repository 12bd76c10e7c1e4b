// Takes COUNT channels of `a` and `b` in turn, from channel FIRST of their WIDTH on.

inline Lanes pick(int i) {
  int at = i / 2 / COUNT * WIDTH + FIRST + i / 2 % COUNT;
#if LANES == 4
  return Lanes(load_a(at), load_b(at), load_a(at + 1), load_b(at + 1));
#else
  return i % 2 == 0 ? load_a(at) : load_b(at);
#endif
}

#include "pick.glsl"
