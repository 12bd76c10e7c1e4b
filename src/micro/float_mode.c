#include "micro/float_mode.h"

#if defined(__GNUC__) && defined(__arm__) && defined(__ARM_FP)
int32_t sk_swap_float_mode(int32_t mode) {
  int32_t all;
  __asm__ volatile("vmrs %0, fpscr" : "=r"(all));
  const int32_t former = all & 0x03C00000;
  __asm__ volatile("vmsr fpscr, %0" : : "r"(all ^ former ^ mode) : "memory");
  return former;
}
#elif defined(__GNUC__) && defined(__aarch64__)
int32_t sk_swap_float_mode(int32_t mode) {
  int64_t all;
  __asm__ volatile("mrs %0, fpcr" : "=r"(all));
  const int32_t former = (int32_t)(all & 0x03C00000);
  __asm__ volatile("msr fpcr, %0" : : "r"(all ^ former ^ mode) : "memory");
  return former;
}
#elif defined(__GNUC__) && defined(__SSE__)
int32_t sk_swap_float_mode(int32_t mode) {
  int32_t all;
  __asm__ volatile("stmxcsr %0" : "=m"(all));
  const int32_t former = all & 0xE040;
  all ^= former ^ mode;
  __asm__ volatile("ldmxcsr %0" : : "m"(all) : "memory");
  return former;
}
#else
int32_t sk_swap_float_mode(int32_t mode) { return mode; }
#endif
