// Linear and cubic resizing. The `table` gives each position of a resized axis k its TAPS_k sources
// from FIRST_k on, and their weights are WEIGHTS further on. A thread blends all axes at once,
// which costs the product of their taps, but no pass over memory for each axis.

inline Lanes pick(int i) {
  int rest = i;
  int start = 0;
  bool is_inside = true;
#define KEPT(k) start += rest % SIZE_##k * STRIDE_##k; rest /= SIZE_##k;
#define MAPPED(k)                                             \
  int entry_##k = FIRST_##k + rest % SIZE_##k * TAPS_##k;     \
  is_inside = is_inside && load_table(entry_##k) >= 0;        \
  rest /= SIZE_##k;
  EACH_AXIS
#undef KEPT
#undef MAPPED

  Lanes sum = Lanes(0.0f);
  UNROLL_TAPS for (int tap = 0; tap < TAPS; ++tap) {
    int at = start;
    float weight = 1.0f;
    rest = tap;
#define KEPT(k)
#define MAPPED(k)                                                                \
  at += max(load_table(entry_##k + rest % TAPS_##k), 0) * STRIDE_##k;            \
  weight *= intBitsToFloat(load_table(WEIGHTS + entry_##k + rest % TAPS_##k));   \
  rest /= TAPS_##k;
    EACH_AXIS
    sum += weight * LOAD_LANES(x, at);
  }
  return is_inside ? sum : Lanes(FILL);
}

#include "pick.glsl"
