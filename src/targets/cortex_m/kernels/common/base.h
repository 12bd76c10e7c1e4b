#pragma once

#include <stdint.h>

// The weights are ordered for one extension. Built without it, plain loops read the same order and
// give the same bits.
#if !defined(__GNUC__) || defined(__ARM_BIG_ENDIAN)
#define SK_PLAIN
#elif defined(SK_FOR_HELIUM) && defined(__ARM_FEATURE_MVE)
#define SK_HELIUM
#elif defined(SK_FOR_DSP) && defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
#define SK_DSP
#else
#define SK_PLAIN
#endif

#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define SK_CORTEX_M
#endif

// Assembly is a statement of an ordinary function, so the compiler may put any code around it, such
// as a stack protector's. It saves the registers that it does not declare, which include the frame
// pointer. It never touches r9, which a platform may reserve even during interrupts.
#ifdef __GNUC__
#define SK_ALIGNED __attribute__((aligned(4)))
#define SK_MAY_ALIAS __attribute__((may_alias))
#define SK_INLINE static inline __attribute__((always_inline))
#else
#define SK_ALIGNED
#define SK_MAY_ALIAS
#define SK_INLINE static inline
#endif

// One copy, of a known size, which is never merged into its callers.
#if defined(__clang__)
#define SK_APART __attribute__((noinline))
#elif defined(__GNUC__)
#define SK_APART __attribute__((noipa))
#else
#define SK_APART
#endif

// The arena holds values of several types in turn.
typedef int16_t SK_MAY_ALIAS sk_int16;
typedef int32_t SK_MAY_ALIAS sk_int32;
typedef float SK_MAY_ALIAS sk_float;

// A compiler may merge the accesses to neighbouring bytes into an unaligned one, or a loop over
// them into a call of the C library. It does neither to these.
#ifdef __arm__
typedef volatile int8_t sk_byte;
#else
typedef int8_t sk_byte;
#endif

SK_INLINE int32_t sk_clamp(int32_t x, int32_t low, int32_t high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}
