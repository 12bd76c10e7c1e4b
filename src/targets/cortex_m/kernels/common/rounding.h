#pragma once

#include "targets/cortex_m/kernels/common/base.h"

// Returns `x`, but hides its origin from Clang. No pragma stops Clang from fusing a product with a
// sum under -ffp-contract=fast, or from turning a division into a product.
SK_INLINE float sk_rounded(float x) {
#if defined(__clang__) && defined(__arm__) && defined(__ARM_FP)
  __asm__ volatile("" : "+t"(x));
#elif defined(__clang__) && defined(__aarch64__)
  __asm__ volatile("" : "+w"(x));
#elif defined(__clang__) && defined(__SSE__)
  __asm__ volatile("" : "+x"(x));
#elif defined(__clang__)
  volatile float stored = x;
  x = stored;
#endif
  return x;
}

// A product that is rounded on its own. Use it wherever a product is added or subtracted.
SK_INLINE float sk_times(float a, float b) { return sk_rounded(a * b); }

// a + b x + c x^2 + d x^3, by Horner's rule.
SK_INLINE float sk_cubic(float x, float a, float b, float c, float d) {
  return a + sk_times(x, b + sk_times(x, c + sk_times(x, d)));
}
