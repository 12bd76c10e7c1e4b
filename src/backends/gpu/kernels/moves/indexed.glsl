// Maps each item of the indices, which is one index or a tuple of TUPLE, to a run of the data.

#include "positions.glsl"

#define SELECTED(k)                                                                 \
  from = checked_position(int64_t(load_indices(item * TUPLE + k)), SIZE_##k, k);    \
  if (from < 0) return -1;                                                          \
  at += from * STRIDE_##k;

// Where the run starts, or -1 after a fault.
inline int run_of(int item) {
  int at = own_offset(item);
  int from;
  EACH_SELECTED
  return at;
}
