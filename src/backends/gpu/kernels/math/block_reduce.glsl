// Sums and maxima over groups of `width` consecutive threads, where `width` is a constant power of
// two that divides THREADS. Every thread gets its group's result, and the order is fixed.
//
// Shuffles combine the threads of a subgroup, and shared memory joins the subgroups. So all threads
// of the block must make the call, also those that have no work: they pass 0 or -INFINITY_F32.

#include "arithmetic.glsl"

// Defines `type name(type value, int width)`. `combine(a, b)` must not depend on the order of the
// two, and `shuffle_xor` must take the type.
#define GROUP_REDUCTION(name, type, combine)                                                 \
  shared type name##_parts[(THREADS + SUBGROUP - 1) / SUBGROUP];                             \
  inline type name(type value, int width) {                                                  \
    UNROLL for (int mask = 1; mask < SUBGROUP; mask *= 2) {                                  \
      if (mask < width) {                                                                    \
        type other = shuffle_xor(value, mask);                                               \
        value = combine(value, other);                                                       \
      }                                                                                      \
    }                                                                                        \
    if (width > SUBGROUP) {                                                                  \
      barrier();                                                                             \
      if (thread_id() % SUBGROUP == 0) name##_parts[thread_id() / SUBGROUP] = value;         \
      barrier();                                                                             \
      int first = thread_id() / width * (width / SUBGROUP);                                  \
      value = name##_parts[first];                                                           \
      UNROLL for (int k = 1; k < THREADS / SUBGROUP; ++k) {                                  \
        if (k < width / SUBGROUP) value = combine(value, name##_parts[first + k]);           \
      }                                                                                      \
    }                                                                                        \
    return value;                                                                            \
  }

GROUP_REDUCTION(group_sum, float, add_f32)

// It is NaN if any value is.
GROUP_REDUCTION(group_max, float, max_f32)
