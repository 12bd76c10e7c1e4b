#pragma once

#include <stdint.h>

// The weights are ordered for one extension. Built without it, plain loops read the same order and
// give the same bits.
#if defined(SK_FOR_HELIUM) && defined(__GNUC__) && defined(__ARM_FEATURE_MVE)
#define SK_HELIUM
#elif defined(SK_FOR_DSP) && defined(__GNUC__) && defined(__ARM_FEATURE_DSP) && \
    defined(__thumb2__) && defined(__ARM_FEATURE_UNALIGNED)
#define SK_DSP
#else
#define SK_PLAIN
#endif

#ifdef __GNUC__
#define SK_ALIGNED __attribute__((aligned(4)))
#define SK_MAY_ALIAS __attribute__((may_alias))
#define SK_INLINE static inline __attribute__((always_inline))
// A whole function in assembly has every register, at any level of optimisation.
#define SK_ASSEMBLY static __attribute__((naked, noinline))
#define SK_UNUSED __attribute__((unused))
#else
#define SK_ALIGNED
#define SK_MAY_ALIAS
#define SK_INLINE static inline
#endif

// What several kernels call is kept as one copy, so that its size is known.
#if defined(__GNUC__) && !defined(__clang__)
#define SK_SHARED __attribute__((noipa))
#else
#define SK_SHARED
#endif

// The arena holds values of several types in turn.
typedef int16_t SK_MAY_ALIAS sk_int16;
typedef int32_t SK_MAY_ALIAS sk_int32;
typedef float SK_MAY_ALIAS sk_float;

SK_INLINE int32_t sk_clamp(int32_t x, int32_t low, int32_t high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}
