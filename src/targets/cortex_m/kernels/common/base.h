#pragma once

#include <stdint.h>

// The weights are ordered for one extension. In a build without that extension, plain loops read
// the same order and give the same bits.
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

// Each piece of assembly is a statement in an ordinary function, so the compiler may put any code
// around it, such as a stack protector. The assembly itself saves every register that it does not
// declare, including the frame pointer. It never touches r9, which a platform may reserve even
// during interrupts.
#ifdef __GNUC__
#define SK_ALIGNED __attribute__((aligned(4)))
#define SK_MAY_ALIAS __attribute__((may_alias))
#define SK_INLINE static inline __attribute__((always_inline))
#else
#define SK_ALIGNED
#define SK_MAY_ALIAS
#define SK_INLINE static inline
#endif

// Marks a function that is never inlined or cloned, so that it has one copy of a known size.
#if defined(__clang__)
#define SK_APART __attribute__((noinline))
#elif defined(__GNUC__)
#define SK_APART __attribute__((noipa))
#else
#define SK_APART
#endif

// These types may alias, because the arena holds values of different types at different times.
typedef int16_t SK_MAY_ALIAS sk_int16;
typedef int32_t SK_MAY_ALIAS sk_int32;
typedef float SK_MAY_ALIAS sk_float;

// A compiler may merge accesses to adjacent bytes into one unaligned access, or turn a loop over
// them into a call of the C library. It does neither for these types.
#ifdef __arm__
typedef volatile int8_t sk_byte;
#else
typedef int8_t sk_byte;
#endif

SK_INLINE int32_t sk_clamp(int32_t x, int32_t low, int32_t high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}
