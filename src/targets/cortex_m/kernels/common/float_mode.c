#include "targets/cortex_m/kernels/common/float_mode.h"

// For each architecture: how to read and write the FPU's control register, and the bits of the
// mode.
#if defined(__arm__) && defined(__ARM_FP)
#define SK_READ_CONTROL(x) "vmrs %0, fpscr" : "=r"(x)
#define SK_WRITE_CONTROL(x) "vmsr fpscr, %0" : : "r"(x)
#define SK_MODE_BITS 0x03C00000
#elif defined(__aarch64__)
#define SK_READ_CONTROL(x) "mrs %0, fpcr" : "=r"(x)
#define SK_WRITE_CONTROL(x) "msr fpcr, %0" : : "r"(x)
#define SK_MODE_BITS 0x03C00000
#elif defined(__SSE__)
#define SK_READ_CONTROL(x) "stmxcsr %0" : "+m"(x)
#define SK_WRITE_CONTROL(x) "ldmxcsr %0" : : "m"(x)
#define SK_MODE_BITS 0xE040
#endif

int32_t sk_swap_float_mode(int32_t mode) {
#if defined(__GNUC__) && defined(SK_MODE_BITS)
  intptr_t control = 0;
  __asm__ volatile(SK_READ_CONTROL(control));
  const int32_t former = (int32_t)(control & SK_MODE_BITS);
  control ^= former ^ mode;
  __asm__ volatile(SK_WRITE_CONTROL(control) : "memory");
  return former;
#else
  return mode;
#endif
}
