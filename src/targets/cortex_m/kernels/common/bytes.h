#pragma once

#include "targets/cortex_m/kernels/common/alignment.h"

// Loads and stores of a whole register of bytes, at any alignment. The arena ends in 16 spare
// bytes, so a load may reach past the end of a tensor.

#ifdef SK_HELIUM
#include <arm_mve.h>
#define SK_LANES 16
typedef int8x16_t sk_lanes;
SK_INLINE sk_lanes sk_load_lanes(const int8_t* from) { return vldrbq_s8(from); }
SK_INLINE void sk_store_lanes(int8_t* to, sk_lanes x) { vstrbq_s8(to, x); }
SK_INLINE sk_lanes sk_in_all_lanes(int32_t x) { return vdupq_n_s8((int8_t)x); }
SK_INLINE sk_lanes sk_larger_lanes(sk_lanes a, sk_lanes b) { return vmaxq_s8(a, b); }
SK_INLINE void sk_store_first_lanes(int8_t* to, sk_lanes x, int32_t count) {
  vstrbq_p_s8(to, x, vctp8q((uint32_t)count));
}
#endif

#ifdef SK_DSP
#define SK_LANES 4
typedef uint32_t sk_lanes;
typedef uint32_t __attribute__((may_alias, aligned(1))) sk_unaligned;
SK_INLINE sk_lanes sk_load_lanes(const int8_t* from) { return *(const sk_unaligned*)from; }
SK_INLINE void sk_store_lanes(int8_t* to, sk_lanes x) { *(sk_unaligned*)to = x; }
SK_INLINE sk_lanes sk_in_all_lanes(int32_t x) { return (uint8_t)x * 0x01010101U; }
SK_INLINE sk_lanes sk_larger_lanes(sk_lanes a, sk_lanes b) {
  sk_lanes larger;
  __asm__("ssub8 %0, %1, %2\n sel %0, %1, %2" : "=&r"(larger) : "r"(a), "r"(b) : "cc");
  return larger;
}
SK_INLINE void sk_store_first_lanes(int8_t* to, sk_lanes x, int32_t count) {
  for (sk_byte* byte = to; count > 0; --count, x >>= 8) *byte++ = (int8_t)x;
}
#endif

#ifdef SK_PLAIN
#define SK_LANES 1
typedef int8_t sk_lanes;
SK_INLINE sk_lanes sk_load_lanes(const int8_t* from) { return *from; }
SK_INLINE void sk_store_lanes(int8_t* to, sk_lanes x) { *to = x; }
SK_INLINE sk_lanes sk_in_all_lanes(int32_t x) { return (int8_t)x; }
SK_INLINE sk_lanes sk_larger_lanes(sk_lanes a, sk_lanes b) { return a > b ? a : b; }
SK_INLINE void sk_store_first_lanes(int8_t* to, sk_lanes x, int32_t count) {
  if (count > 0) *to = x;
}
#endif

// These copy exactly `count` bytes.

SK_INLINE void sk_copy_single_bytes(sk_byte* to, const int8_t* from, int32_t count) {
  for (; count > 0; --count) *to++ = *from++;
}

SK_INLINE void sk_copy_bytes(int8_t* to, const int8_t* from, int32_t count) {
  for (; count >= SK_LANES; count -= SK_LANES, to += SK_LANES, from += SK_LANES) {
    sk_store_lanes(to, sk_load_lanes(from));
  }
  sk_copy_single_bytes(to, from, count);
}
