#pragma once

#include "targets/cortex_m/kernels/common/base.h"

// The DSP kernels move four bytes as one word. Unless the number of channels is a multiple of four,
// that word is unaligned. An unaligned access faults in device memory, and anywhere if
// CCR.UNALIGN_TRP is set. So each kernel checks once, and falls back to single bytes if it must.
// Helium's byte loads need no alignment.

#if defined(SK_DSP) && defined(__ARM_FEATURE_UNALIGNED) && defined(SK_CORTEX_M)
// In the default memory map, device memory is 0x40000000 to 0x5FFFFFFF, and 0xA0000000 and above.
SK_INLINE int sk_is_device_memory(const void* data) { return 0xE4 >> ((uintptr_t)data >> 29) & 1; }

SK_INLINE int sk_forbids_unaligned(const void* a, const void* b) {
  uint32_t control, exception;
  __asm__ volatile("mrs %0, control\n mrs %1, ipsr" : "=r"(control), "=r"(exception));
  if ((control & 1) && exception == 0) return 1;  // An unprivileged thread may not read CCR
  const uint32_t ccr = *(const volatile uint32_t*)0xE000ED14;
  return (ccr & 8) || sk_is_device_memory(a) || sk_is_device_memory(b);
}
#elif defined(SK_DSP) && !defined(__ARM_FEATURE_UNALIGNED)
#define sk_forbids_unaligned(a, b) 1
#else
#define sk_forbids_unaligned(a, b) 0
#endif

// Whether a kernel that walks through `a` and `b` must use single bytes. `steps` is the bitwise OR
// of all its strides, in bytes.
SK_INLINE int sk_needs_single_bytes(const void* a, const void* b, int32_t steps) {
  return (((uintptr_t)a | (uintptr_t)b | (uintptr_t)steps) & 3) && sk_forbids_unaligned(a, b);
}
