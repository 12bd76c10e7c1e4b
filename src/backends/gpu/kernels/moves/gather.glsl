// Gathers COUNT slices of INNER elements along an axis of SIZE.

#include "positions.glsl"

inline Lanes pick(int i) {
  int slice = i / INNER;
  int from = checked_position(int64_t(load_indices(slice % COUNT)), SIZE, 0);
  return from < 0 ? Lanes(0u) : LOAD_LANES(x, (slice / COUNT * SIZE + from) * INNER + i % INNER);
}

#include "pick.glsl"
