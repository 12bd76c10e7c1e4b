// What a printed kernel needs to take rows through several reductions and formulas, as a softmax or
// a normalization does. There are ROWS rows of TERMS elements, and LANES threads share a row.
//
// A thread has SLOTS vectors of WIDTH elements in registers, and those of a row's threads make a
// chunk. If the row is one chunk, it is loaded once and stays there. Else each reduction loads it
// again. Threads past the end repeat the last row or the last terms, since a branch would keep the
// loads apart, and since all must take part in the shuffles.

#include "block_reduce.glsl"

GROUP_REDUCTION(group_min, float, min_f32)

#if WIDTH == 4
#define VECTOR vec4
#define ACROSS(combine, v) combine(combine((v).x, (v).y), combine((v).z, (v).w))
#else
#define VECTOR float
#define ACROSS(combine, v) (v)
#endif

#if HOLDS_ROW
#define EACH_CHUNK UNROLL for (int chunk = 0; chunk < 1; ++chunk)
#else
#define EACH_CHUNK NO_UNROLL for (int chunk = 0; chunk * SLOTS * LANES * WIDTH < TERMS; ++chunk)
#endif
#define EACH_SLOT UNROLL for (int slot = 0; slot < SLOTS; ++slot)

#define ROW (global_id() / LANES)
#define LANE (thread_id() % LANES)
#define TERM (((chunk * SLOTS + slot) * LANES + LANE) * WIDTH)
#define LOADED_ROW min(ROW, ROWS - 1)
#define LOADED_TERM min(TERM, TERMS - WIDTH)
