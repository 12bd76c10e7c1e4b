// A loss ends in two sums over all samples. A launch of one block hands them to the binder's
// `give`. A larger one leaves a pair for each block, which sum_loss_parts.glsl adds up.

#include "block_reduce.glsl"

// All threads of the block must make the call.
inline void add_up(float first, float second) {
  first = group_sum(first, THREADS);
  second = group_sum(second, THREADS);
  if (thread_id() != 0) return;
#if IS_LAST
  give(first, second);
#else
  store_parts(2 * block_id(), first);
  store_parts(2 * block_id() + 1, second);
#endif
}
