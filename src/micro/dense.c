// One row times a matrix, four filters at a time. `sk_add_products` adds to their four sums.

#include "micro/dense.h"

#ifdef SK_DSP
#define SK_ADD_QUAD(sum, weights) \
  "sxtb16 r12, " weights          \
  "\n"                            \
  "smlad " sum ", r12, r2, " sum  \
  "\n"                            \
  "sxtb16 r12, " weights          \
  ", ror #8\n"                    \
  "smlad " sum ", r12, r3, " sum "\n"

#define SK_ONE_BY_FOUR                                                                       \
  "ldr r2, [r0], #4\n"                                                                       \
  "ldm r1!, {r8-r11}\n"                                                                      \
  "sxtb16 r3, r2, ror #8\n"                                                                  \
  "sxtb16 r2, r2\n" SK_ADD_QUAD("r4", "r8") SK_ADD_QUAD("r5", "r9") SK_ADD_QUAD("r6", "r10") \
      SK_ADD_QUAD("r7", "r11")

SK_ASSEMBLY void sk_add_products(const int8_t* x SK_UNUSED, const int8_t* w SK_UNUSED,
                                 const sk_packing* packing SK_UNUSED, int32_t* sums SK_UNUSED) {
  __asm__(
      "push {r3-r11, lr}\n"
      "ldr lr, [r2, #8]\n"  // The depth
      "ldm r3, {r4-r7}\n"
      "tst lr, #4\n"
      "bne 2f\n"
      "1:" SK_ONE_BY_FOUR "2:" SK_ONE_BY_FOUR
      "subs lr, lr, #8\n"
      "bgt 1b\n"
      "ldr r3, [sp]\n"
      "stm r3, {r4-r7}\n"
      "pop {r3-r11, pc}\n");
}
#endif

#ifdef SK_HELIUM
SK_ASSEMBLY void sk_add_products(const int8_t* x SK_UNUSED, const int8_t* w SK_UNUSED,
                                 const sk_packing* packing SK_UNUSED, int32_t* sums SK_UNUSED) {
  __asm__(
      "push {r4, r6, r8, lr}\n"
      "ldr r2, [r2, #8]\n"  // The depth
      "lsr lr, r2, #4\n"
      "ldm r3, {r2, r4, r6, r8}\n"
      "dls lr, lr\n"
      "1: vldrb.u8 q0, [r0], #16\n"
      "vldrb.u8 q1, [r1], #16\n"
      "vmladava.s8 r2, q0, q1\n"
      "vldrb.u8 q1, [r1], #16\n"
      "vmladava.s8 r4, q0, q1\n"
      "vldrb.u8 q1, [r1], #16\n"
      "vmladava.s8 r6, q0, q1\n"
      "vldrb.u8 q1, [r1], #16\n"
      "vmladava.s8 r8, q0, q1\n"
      "le lr, 1b\n"
      "stm r3, {r2, r4, r6, r8}\n"
      "pop {r4, r6, r8, pc}\n");
}
#endif

#ifdef SK_PLAIN
static void sk_add_products(const int8_t* x, const int8_t* w, const sk_packing* packing,
                            int32_t* sums) {
  for (int32_t i = 0; i < 4; ++i) sums[i] += sk_sum_of_products(x, w + i * packing->run, packing);
}
#endif

void sk_dense(const sk_dense_args* a) {
  const int8_t* w = (const int8_t*)a->weights;
  const int32_t* scaling = a->scaling;
  const int32_t zero = a->out_zero;
  int8_t* out = a->out;
  for (int32_t left = a->pixels.filters; left > 0; left -= 4) {
    int32_t sums[4] = {scaling[0], scaling[2], scaling[4], scaling[6]};
    sk_add_products(a->in, w, &a->packing, sums);
    out[0] = sk_requantize(sums[0], scaling[1], zero);
    if (left > 1) out[1] = sk_requantize(sums[1], scaling[3], zero);
    if (left > 2) out[2] = sk_requantize(sums[2], scaling[5], zero);
    if (left > 3) out[3] = sk_requantize(sums[3], scaling[7], zero);
    w += 4 * a->packing.depth;
    scaling += 8;
    out += 4;
  }
}
