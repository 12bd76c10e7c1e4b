#include "targets/cortex_m/kernels/common/real.h"

// Under GCC, the pragmas in the header undo these flags. Other compilers have no such pragmas.
#if defined(__clang__) || !defined(__GNUC__)
#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "Fast math would change this model's results. Add -fno-fast-math to this file's flags, last."
#endif
#endif

float sk_load(const sk_coding* from, const void* data, int32_t index) {
  if (from->type == SK_FLOAT) return ((const sk_float*)data)[index];
  const int32_t x = from->type == SK_INT8    ? ((const int8_t*)data)[index]
                    : from->type == SK_INT16 ? ((const sk_int16*)data)[index]
                                             : ((const sk_int32*)data)[index];
  return ((float)x - (float)from->zero) * from->scale;
}

void sk_store(const sk_result* to, void* data, int32_t index, float x) {
  if (to->clamps) x = x < to->low ? to->low : x > to->high ? to->high : x;
  if (to->type == SK_FLOAT) {
    ((sk_float*)data)[index] = x;
    return;
  }
  x /= to->scale;
  // NaN becomes the lowest value.
  const int32_t steps = sk_round(x > 1e9F ? 1e9F : x > -1e9F ? x : -1e9F) + to->zero;
  if (to->type == SK_INT8) {
    ((int8_t*)data)[index] = (int8_t)sk_clamp(steps, -128, 127);
  } else if (to->type == SK_INT16) {
    ((sk_int16*)data)[index] = (int16_t)sk_clamp(steps, -32768, 32767);
  } else {
    ((sk_int32*)data)[index] = steps;
  }
}
