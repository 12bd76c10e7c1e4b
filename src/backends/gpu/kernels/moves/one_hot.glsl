// Gives the second of the `values` where the position along an axis of DEPTH is the index.

inline Lanes pick(int i) {
  indices_type given = load_indices(i / INNER / DEPTH * INNER + i % INNER);
#if OF_FLOATS
  // As in a Cast, NaN is 0. The limits lie outside any depth.
  int64_t index = int64_t(isnan(given) ? 0.0f : clamp(given, -4e9f, 4e9f));
#else
  int64_t index = int64_t(given);
#endif
  if (WRAPS != 0 && index < int64_t(0)) index += int64_t(DEPTH);
  return load_values(index == int64_t(i / INNER % DEPTH) ? 1 : 0);
}

#include "pick.glsl"
