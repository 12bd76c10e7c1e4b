// An int8 dense layer: one row times a matrix. It takes four filters at a time, so that each input
// that is loaded serves four sums. `sk_add_products` adds to those sums.

#include "targets/cortex_m/kernels/layers/dense.h"

#include "targets/cortex_m/kernels/common/bytes.h"

#ifdef SK_DSP
#define SK_ADD_QUAD(sum, weights) \
  "sxtb16 r12, " weights          \
  "\n"                            \
  "smlad " sum ", r12, r2, " sum  \
  "\n"                            \
  "sxtb16 r12, " weights          \
  ", ror #8\n"                    \
  "smlad " sum ", r12, r3, " sum "\n"

#define SK_ONE_BY_FOUR                                                                        \
  "ldr r2, [r0], #4\n"                                                                        \
  "ldm r1!, {r8, r10, r11, lr}\n"                                                             \
  "sxtb16 r3, r2, ror #8\n"                                                                   \
  "sxtb16 r2, r2\n" SK_ADD_QUAD("r4", "r8") SK_ADD_QUAD("r5", "r10") SK_ADD_QUAD("r6", "r11") \
      SK_ADD_QUAD("r7", "lr")

static SK_APART void sk_add_products(const int8_t* x, const int8_t* w, const sk_packing* packing,
                                     int32_t* sums) {
  const int32_t depth = packing->depth;
  register const int8_t* r0 __asm__("r0") = x;
  register const int8_t* r1 __asm__("r1") = w;
  register int32_t r2 __asm__("r2") = depth;
  register int32_t* r3 __asm__("r3") = sums;
  __asm__ volatile(
      "lsls r12, r2, #29\n"  // Sets the flags that choose the loop's entry
      "add r2, r2, r0\n"
      "push {r2-r8, r10, r11, lr}\n"
      "ldm r3, {r4-r7}\n"
      "bhi 2f\n"
      "bcs 3f\n"
      "bmi 4f\n"
      "1:" SK_ONE_BY_FOUR "2:" SK_ONE_BY_FOUR "3:" SK_ONE_BY_FOUR "4:" SK_ONE_BY_FOUR
      "ldr r2, [sp]\n"
      "cmp r0, r2\n"
      "bne 1b\n"
      "ldr r3, [sp, #4]\n"
      "stm r3, {r4-r7}\n"
      "pop {r2-r8, r10, r11, lr}\n"
      : "+r"(r0), "+r"(r1), "+r"(r2)
      : "r"(r3)
      : "r12", "cc", "memory");
}
#endif

#ifdef SK_HELIUM
SK_INLINE void sk_add_products(const int8_t* x, const int8_t* w, const sk_packing* packing,
                               int32_t* sums) {
  __asm__ volatile(
      "ldm %3, {r2, r4, r6, r12}\n"
      "dls lr, %2\n"
      "1: vldrb.u8 q0, [%0], #16\n"
      "vldrb.u8 q1, [%1], #16\n"
      "vmladava.s8 r2, q0, q1\n"
      "vldrb.u8 q1, [%1], #16\n"
      "vmladava.s8 r4, q0, q1\n"
      "vldrb.u8 q1, [%1], #16\n"
      "vmladava.s8 r6, q0, q1\n"
      "vldrb.u8 q1, [%1], #16\n"
      "vmladava.s8 r12, q0, q1\n"
      "le lr, 1b\n"
      "stm %3, {r2, r4, r6, r12}\n"
      : "+&r"(x), "+&r"(w)
      : "r"(packing->depth >> 4), "r"(sums)
      : "r2", "r4", "r6", "r12", "lr", "q0", "q1", "memory");
}
#endif

#ifdef SK_PLAIN
static void sk_add_products(const int8_t* x, const int8_t* w, const sk_packing* packing,
                            int32_t* sums) {
  for (int32_t i = 0; i < 4; ++i) sums[i] += sk_sum_of_products(x, w + i * packing->run, packing);
}
#endif

// As `sk_add_products`, for an unaligned row, which is copied a part at a time to an aligned
// buffer.
static void sk_add_unaligned_products(const int8_t* x, const int8_t* w, const sk_packing* packing,
                                      int32_t* sums) {
  int8_t copy[64] SK_ALIGNED;
  sk_packing part = {packing->group, packing->run, 0, packing->block};
  for (int32_t done = 0; done < packing->depth; done += part.depth) {
    part.depth = sk_clamp(packing->depth - done, 0, (int32_t)sizeof(copy));
    sk_copy_single_bytes(copy, x + done, part.depth);
    sk_add_products(copy, w + 4 * done, &part, sums);
  }
}

void sk_dense(const sk_dense_args* a) {
  const int8_t* w = (const int8_t*)a->weights;
  const int32_t* scaling = a->scaling;
  const int32_t zero = a->out_zero;
  const int is_bytewise = sk_needs_single_bytes(a->in, a->in, 0);
  sk_byte* out = a->out;
  for (int32_t left = a->pixels.filters; left > 0; left -= 4) {
    int32_t sums[4] = {scaling[0], scaling[2], scaling[4], scaling[6]};
    if (is_bytewise) {
      sk_add_unaligned_products(a->in, w, &a->packing, sums);
    } else {
      sk_add_products(a->in, w, &a->packing, sums);
    }
    out[0] = sk_requantize(sums[0], scaling[1], zero);
    if (left > 1) out[1] = sk_requantize(sums[1], scaling[3], zero);
    if (left > 2) out[2] = sk_requantize(sums[2], scaling[5], zero);
    if (left > 3) out[3] = sk_requantize(sums[3], scaling[7], zero);
    w += 4 * a->packing.depth;
    scaling += 8;
    out += 4;
  }
}
