// GatherElements and GatherND, whose items are runs of RUN elements.

inline Lanes pick(int i) {
  int at = run_of(i / RUN);
  return at < 0 ? Lanes(0u) : LOAD_LANES(x, at + i % RUN);
}

#include "pick.glsl"
