// The sum or the product of two int8 tensors.

#include "targets/cortex_m/kernels/tensor/combine.h"

#include "targets/cortex_m/kernels/common/bytes.h"

void sk_combine(const sk_combine_args* args) {
  const int32_t a_zero = args->a_zero, b_zero = args->b_zero;
  const int32_t a_factor = args->a_factor, b_factor = args->b_factor;
  const int32_t offset = args->offset, shift = args->shift, low = args->low, high = args->high;
  const int multiplies = args->multiplies;
  const int8_t* a = args->a;
  int8_t* out = args->out;
  for (int32_t row = 0; row < args->rows; ++row) {
    const int8_t* b = args->b;
    const int8_t* end = a + args->columns;
#ifdef SK_HELIUM
    for (; end - a >= 4; a += 4, b += 4, out += 4) {
      int32x4_t x = vldrbq_s32(a);
      const int32x4_t y = vldrbq_s32(b);
      x = multiplies ? vmulq_s32(vsubq_n_s32(x, a_zero), vsubq_n_s32(y, b_zero)) : x;
      x = vmlaq_n_s32(vmlaq_n_s32(vdupq_n_s32(offset), x, a_factor), y, b_factor);
      x = vmaxq_s32(vshlq_r_s32(x, -shift), vdupq_n_s32(low));
      vstrbq_s32(out, vminq_s32(x, vdupq_n_s32(high)));
    }
#endif
    while (multiplies && a < end) {
      const int32_t product = (*a++ - a_zero) * (*b++ - b_zero);
      *out++ = (int8_t)sk_clamp((product * a_factor + offset) >> shift, low, high);
    }
    while (a < end) {
      *out++ = (int8_t)sk_clamp((*a++ * a_factor + *b++ * b_factor + offset) >> shift, low, high);
    }
  }
}
