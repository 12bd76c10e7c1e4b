// int8 convolution. The windows of a small block of pixels are gathered into scratch memory and
// then multiplied by every filter, so that each weight that is loaded serves several pixels. The
// output may overlap the input, so a block is read whole before any of it is written.

#include "targets/cortex_m/kernels/layers/conv.h"

#include "targets/cortex_m/kernels/common/bytes.h"

// The assembly hard-codes the offsets of these members, which are given beside them.
typedef struct {
  const int8_t* patches;   // 0: null if they are already in `wide`
  int32_t patch_step;      // 4
  const int8_t* wide_end;  // 8
  int8_t* wide;            // 12: room for two patches as int16
  int32_t skip;            // 16: bytes of the unrolled loop to skip on its first pass
  const int8_t* weights;   // 20
  const int32_t* scaling;  // 24
  int8_t* out;             // 28
  const int8_t* end;       // 32: the end of the first pixel's output
  int32_t out_step;        // 36
  int32_t zero;            // 40
  int32_t vectors;         // 44: the number of 16-byte vectors in a filter
  int32_t depth;
  const sk_packing* packing;
} SK_ALIGNED sk_block;

// The bytes of code in the DSP loop for each weight of a filter.
#define SK_CODE_FOR_A_WEIGHT 14

#ifdef SK_DSP
// Four weights of two filters, times two pixels: 14 instructions of 4 bytes, for 16 products.
#define SK_TWO_BY_TWO             \
  "ldm r0!, {r2, r3, r11, r12}\n" \
  "ldm r1!, {r8, lr}\n"           \
  "sxtb16 r10, r8\n"              \
  "smlad r4, r10, r2, r4\n"       \
  "smlad r5, r10, r11, r5\n"      \
  "sxtb16 r10, r8, ror #8\n"      \
  "smlad r4, r10, r3, r4\n"       \
  "smlad r5, r10, r12, r5\n"      \
  "sxtb16 r10, lr\n"              \
  "smlad r6, r10, r2, r6\n"       \
  "smlad r7, r10, r11, r7\n"      \
  "sxtb16 r10, lr, ror #8\n"      \
  "smlad r6, r10, r3, r6\n"       \
  "smlad r7, r10, r12, r7\n"

SK_INLINE void sk_multiply(sk_block* block) {
  __asm__ volatile(
      "push {r4-r8, r10, r11}\n"
      "mov r0, %0\n"
      "ldm r0, {r1, r2, r3, lr}\n"
      "push {r0, r3}\n"
      "cbz r1, 2f\n"
      // Widen both patches: the even and the odd bytes of one, then of the other
      "1: ldr r6, [r1, r2]\n"
      "ldr r4, [r1], #4\n"
      "sxtb16 r5, r4, ror #8\n"
      "sxtb16 r4, r4\n"
      "sxtb16 r7, r6, ror #8\n"
      "sxtb16 r6, r6\n"
      "stm lr!, {r4-r7}\n"
      "cmp lr, r3\n"
      "bne 1b\n"
      "2: ldrd r1, r2, [r0, #20]\n"
      // For each pair of filters: r4 and r5 are the first one's sums, r6 and r7 the second's
      "3: ldm r2, {r4-r6}\n"
      "mov r5, r4\n"
      "mov r7, r6\n"
      "ldrd r0, lr, [r0, #12]\n"
      "add pc, lr\n"  // pc reads as the instruction after the next one
      "nop\n"
      "4:" SK_TWO_BY_TWO SK_TWO_BY_TWO SK_TWO_BY_TWO SK_TWO_BY_TWO
      "ldr r2, [sp, #4]\n"
      "cmp r0, r2\n"
      "bne 4b\n"
      // Requantize, using the block's members from `scaling` on
      "ldr r0, [sp]\n"
      "add r12, r0, #24\n"
      "ldm r12, {r2, r3, r8, r10, r11}\n"
      "ldr lr, [r2, #4]\n"
      "smmlar r4, r4, lr, r11\n"
      "smmlar r5, r5, lr, r11\n"
      "ssat r4, #8, r4\n"
      "ssat r5, #8, r5\n"
      "strb r5, [r3, r10]\n"
      "strb r4, [r3], #1\n"
      "cmp r3, r8\n"
      "beq 5f\n"
      "ldr lr, [r2, #12]\n"
      "smmlar r6, r6, lr, r11\n"
      "smmlar r7, r7, lr, r11\n"
      "ssat r6, #8, r6\n"
      "ssat r7, #8, r7\n"
      "strb r7, [r3, r10]\n"
      "strb r6, [r3], #1\n"
      "adds r2, r2, #16\n"
      "stm r12, {r2, r3}\n"
      "cmp r3, r8\n"
      "bne 3b\n"
      "5: pop {r0, r3-r8, r10, r11}\n"
      :
      : "r"(block)
      : "r0", "r1", "r2", "r3", "r12", "lr", "cc", "memory");
}
#endif

#ifdef SK_HELIUM
// One filter times four pixels. Sums must be in even registers.
SK_INLINE void sk_multiply(sk_block* block) {
  __asm__ volatile(
      "push {r4-r8, r10, r11}\n"
      "mov r0, %0\n"
      "ldrd r1, r3, [r0, #20]\n"
      "ldr r2, [r0, #28]\n"
      "1: ldr r4, [r3], #8\n"
      "mov r6, r4\n"
      "mov r8, r4\n"
      "mov r10, r4\n"
      "ldrd r5, r12, [r0]\n"
      "add r7, r5, r12\n"
      "add r11, r7, r12\n"
      "add r12, r11, r12\n"
      "ldr lr, [r0, #44]\n"
      "dls lr, lr\n"
      "2: vldrb.u8 q0, [r1], #16\n"
      "vldrb.u8 q1, [r5], #16\n"
      "vmladava.s8 r4, q0, q1\n"
      "vldrb.u8 q1, [r7], #16\n"
      "vmladava.s8 r6, q0, q1\n"
      "vldrb.u8 q1, [r11], #16\n"
      "vmladava.s8 r8, q0, q1\n"
      "vldrb.u8 q1, [r12], #16\n"
      "vmladava.s8 r10, q0, q1\n"
      "le lr, 2b\n"
      // Requantize
      "ldr r12, [r3, #-4]\n"
      "ldr lr, [r0, #40]\n"
      "smmlar r4, r4, r12, lr\n"
      "smmlar r6, r6, r12, lr\n"
      "smmlar r8, r8, r12, lr\n"
      "smmlar r10, r10, r12, lr\n"
      "ssat r4, #8, r4\n"
      "ssat r6, #8, r6\n"
      "ssat r8, #8, r8\n"
      "ssat r10, #8, r10\n"
      "ldrd lr, r12, [r0, #32]\n"
      "strb r6, [r2, r12]\n"
      "add r6, r2, r12\n"
      "strb r8, [r6, r12]\n"
      "strb r10, [r6, r12, lsl #1]\n"
      "strb r4, [r2], #1\n"
      "cmp r2, lr\n"
      "bne 1b\n"
      "pop {r4-r8, r10, r11}\n"
      :
      : "r"(block)
      : "r0", "r1", "r2", "r3", "r12", "lr", "q0", "q1", "cc", "memory");
}
#endif

#ifdef SK_PLAIN
static void sk_multiply(sk_block* b) {
  const sk_packing* packing = b->packing;
  const int32_t pixels = b->out_step == 0 ? 1 : packing->block;
  for (int32_t f = 0; f < b->end - b->out; ++f) {
    const int32_t lane = f % packing->group;
    const int8_t* w = b->weights + (f - lane) * b->depth + lane * packing->run;
    for (int32_t p = 0; p < pixels; ++p) {
      const int32_t sum = sk_sum_of_products(b->patches + p * b->patch_step, w, packing);
      b->out[p * b->out_step + f] =
          sk_requantize(sum + b->scaling[2 * f], b->scaling[2 * f + 1], b->zero);
    }
  }
}
#endif

SK_INLINE void sk_widen_four(sk_int16* to, const sk_byte* x) {
  to[0] = x[0];
  to[1] = x[2];
  to[2] = x[1];
  to[3] = x[3];
}

// Widens unaligned patches a byte at a time, in place of the DSP assembly's first loop.
static void sk_widen_single_bytes(sk_block* b) {
  sk_int16* to = (sk_int16*)(void*)b->wide;
  const int32_t step = b->patch_step;
  for (const sk_byte *x = b->patches, *end = x + b->depth; x < end; x += 4, to += 8) {
    sk_widen_four(to, x);
    sk_widen_four(to + 4, x + step);
  }
  b->patches = 0;
}

// Unless `is_bytewise`, these two functions write whole registers. The excess bytes are overwritten
// by the next write, or fall into spare scratch memory.

SK_INLINE int8_t* sk_append(int8_t* to, const int8_t* from, int32_t count, int is_bytewise) {
  int8_t* end = to + count;
  if (is_bytewise) {
    sk_copy_single_bytes(to, from, count);
    return end;
  }
  do {
    sk_store_lanes(to, sk_load_lanes(from));
    from += SK_LANES;
  } while ((to += SK_LANES) < end);
  return end;
}

SK_INLINE int8_t* sk_append_padding(int8_t* to, int32_t zero, int32_t count, int is_bytewise) {
  const sk_lanes padding = sk_in_all_lanes(zero);
  int8_t* end = to + count;
  if (is_bytewise) {
    for (sk_byte* byte = to; byte < end;) *byte++ = (int8_t)zero;
    return end;
  }
  do {
    sk_store_lanes(to, padding);
  } while ((to += SK_LANES) < end);
  return end;
}

SK_INLINE void sk_gather_at_border(const sk_layer* a, int32_t top, int32_t left, int8_t* patch,
                                   int is_bytewise) {
  const int32_t channels = a->pixels.channels;
  for (int32_t i = 0, y = top; i < a->y.kernel; ++i, y += a->y.dilation) {
    if (y < 0 || y >= a->y.size) {
      patch = sk_append_padding(patch, a->in_zero, a->x.kernel * channels, is_bytewise);
      continue;
    }
    for (int32_t j = 0, x = left; j < a->x.kernel; ++j, x += a->x.dilation) {
      patch = x < 0 || x >= a->x.size
                  ? sk_append_padding(patch, a->in_zero, channels, is_bytewise)
                  : sk_append(patch, a->in + (y * a->x.size + x) * a->pixels.in_step, channels,
                              is_bytewise);
    }
  }
}

SK_INLINE void sk_gather(const sk_layer* a, int32_t first, int32_t count, int8_t* patch,
                         int is_bytewise) {
  const int32_t step = a->pixels.in_step;
  const int32_t line = a->x.kernel * step;
  const int32_t down = a->y.dilation * a->x.size * step;
  // A window that starts before these limits ends inside the image, and each of its lines is
  // contiguous.
  const int32_t y_end = a->y.size - (a->y.kernel - 1) * a->y.dilation;
  const int32_t x_end =
      a->x.dilation == 1 && step == a->pixels.channels ? a->x.size - a->x.kernel + 1 : 0;
  for (int32_t pixel = first; pixel < first + count; ++pixel, patch += a->packing.depth) {
    const int32_t top = pixel / a->x.out * a->y.stride - a->y.pad;
    const int32_t left = pixel % a->x.out * a->x.stride - a->x.pad;
    if ((top | left) < 0 || top >= y_end || left >= x_end) {
      sk_gather_at_border(a, top, left, patch, is_bytewise);
      continue;
    }
    const int8_t* from = a->in + (top * a->x.size + left) * step;
    int8_t* to = patch;
    for (int32_t i = a->y.kernel; i > 0; --i, from += down)
      to = sk_append(to, from, line, is_bytewise);
  }
}

void sk_conv(const sk_conv_args* a) {
  const int32_t pixels = a->y.out * a->x.out;
  const int32_t size = a->packing.block;
  const int32_t depth = a->packing.depth;
  const int32_t step = a->gathers ? depth : a->pixels.in_step;
  const int is_bytewise = sk_needs_single_bytes(
      a->in, a->scratch, a->pixels.in_step | (a->gathers ? a->pixels.channels : 0));
  // Only the DSP loop, which takes filters in pairs, needs room for patches widened to 16 bits.
  int8_t* patches = a->scratch + (a->packing.group == 2 ? 4 * depth : 0);
  sk_block block;
  block.wide = a->scratch;
  block.wide_end = patches;
  block.skip = (-depth & 12) * SK_CODE_FOR_A_WEIGHT;
  block.vectors = depth / 16;
  block.depth = depth;
  block.weights = (const int8_t*)a->weights;
  block.zero = a->out_zero;
  block.packing = &a->packing;
  for (int32_t done = 0; done < pixels; done += size) {
    const int32_t first = a->pixels.backward ? (pixels - 1) / size * size - done : done;
    const int32_t count = pixels - first < size ? pixels - first : size;
    if (a->gathers && is_bytewise) sk_gather(a, first, count, patches, 1);
    if (a->gathers && !is_bytewise) sk_gather(a, first, count, patches, 0);
    // A block that is not full is computed one pixel at a time, with that pixel in every position.
    const int32_t turns = count == size ? 1 : count;
    block.patch_step = count == size ? step : 0;
    block.out_step = count == size ? a->pixels.out_step : 0;
    for (int32_t p = 0; p < turns; ++p) {
      block.patches = (a->gathers ? patches : a->in + first * step) + p * step;
      block.scaling = a->scaling;
      block.out = a->out + (first + p) * a->pixels.out_step;
      block.end = block.out + a->pixels.filters;
      if (is_bytewise && !a->gathers) sk_widen_single_bytes(&block);
      sk_multiply(&block);
    }
  }
}
