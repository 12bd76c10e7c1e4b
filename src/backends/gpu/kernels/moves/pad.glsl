// Pads in any MODE. Of axis k, COUNT_k positions from START_k on are kept, and go to TARGET_k.

#include "wrapped.glsl"

// `i` counts from the first position that is kept.
inline int padded(int i, int start, int count) {
#if MODE == MODE_CONSTANT
  return i >= 0 && i < count ? start + i : -1;
#elif MODE == MODE_EDGE
  return start + clamp(i, 0, count - 1);
#elif MODE == MODE_WRAP
  return start + wrapped(i, count);
#else
  int period = max(2 * (count - 1), 1);
  int phase = wrapped(i, period);
  return start + min(phase, period - phase);
#endif
}

#define SOURCE(k, position) padded(position - TARGET_##k, START_##k, COUNT_##k)
#include "remap.glsl"
