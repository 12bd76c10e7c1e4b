// Depthwise convolution with any window. A list holds each tap's offset from the start of the
// window. Taps in the padding point to a pixel of zero points, so the inner loop has no bounds
// checks.

#include "targets/cortex_m/kernels/layers/depthwise.h"

#include "targets/cortex_m/kernels/common/alignment.h"

// The assembly relies on the order of these members.
typedef struct {
  const int8_t* in;
  const int16_t* weights;
  const int32_t* scaling;
  int8_t* out;
  int32_t channels, zero, taps;
  const sk_int32* offsets;
  const sk_packing* packing;
} SK_ALIGNED sk_pixel;

#ifdef SK_DSP
// Four channels and two taps at a time.
SK_INLINE void sk_filter_pixel(const sk_pixel* pixel) {
  __asm__ volatile(
      "push {r4-r8, r10, r11}\n"
      "ldm %0, {r0, r2-r6, r12, lr}\n"
      "push {r3-r6, lr}\n"  // scaling, out, channels, zero, offsets
      "add r10, lr, r12, lsl #2\n"
      "1: ldr r4, [r3]\n"
      "ldr r5, [r3, #8]\n"
      "ldr r6, [r3, #16]\n"
      "ldr r7, [r3, #24]\n"
      "2: ldrd r3, r12, [lr], #8\n"
      "ldr r3, [r0, r3]\n"
      "ldr r12, [r0, r12]\n"
      "pkhbt r1, r3, r12, lsl #16\n"   // Channels 0 and 1 of both taps
      "pkhtb r12, r12, r3, asr #16\n"  // Channels 2 and 3
      "ldm r2!, {r8, r11}\n"
      "sxtb16 r3, r1\n"
      "smlad r4, r3, r8, r4\n"
      "sxtb16 r3, r1, ror #8\n"
      "smlad r5, r3, r11, r5\n"
      "ldm r2!, {r8, r11}\n"
      "sxtb16 r3, r12\n"
      "smlad r6, r3, r8, r6\n"
      "sxtb16 r3, r12, ror #8\n"
      "smlad r7, r3, r11, r7\n"
      "cmp lr, r10\n"
      "bne 2b\n"
      // Requantize
      "ldm sp, {r3, r8, r11, r12, lr}\n"
      "ldr r1, [r3, #4]\n"
      "smmlar r4, r4, r1, r12\n"
      "ldr r1, [r3, #12]\n"
      "smmlar r5, r5, r1, r12\n"
      "ldr r1, [r3, #20]\n"
      "smmlar r6, r6, r1, r12\n"
      "ldr r1, [r3, #28]\n"
      "smmlar r7, r7, r1, r12\n"
      "ssat r4, #8, r4\n"
      "ssat r5, #8, r5\n"
      "ssat r6, #8, r6\n"
      "ssat r7, #8, r7\n"
      "strb r4, [r8], #4\n"
      "subs r11, r11, #4\n"
      "bmi 3f\n"
      "strb r5, [r8, #-3]\n"
      "strb r6, [r8, #-2]\n"
      "strb r7, [r8, #-1]\n"
      "add r3, r3, #32\n"
      "stm sp, {r3, r8, r11}\n"
      "add r0, r0, #4\n"
      "bgt 1b\n"
      "b 4f\n"
      // The last group has fewer than four channels
      "3: cmn r11, #2\n"
      "blt 4f\n"
      "strb r5, [r8, #-3]\n"
      "beq 4f\n"
      "strb r6, [r8, #-2]\n"
      "4: add sp, sp, #20\n"
      "pop {r4-r8, r10, r11}\n"
      :
      : "r"(pixel)
      : "r0", "r1", "r2", "r3", "r12", "lr", "cc", "memory");
}

// The same computation a byte at a time, for pixels that are not aligned.
static SK_APART void sk_filter_single_bytes(const sk_pixel* p) {
  const int16_t* w = p->weights;
  const sk_int32* end = p->offsets + p->taps;
  for (int32_t c = 0; c < p->channels; c += 4) {
    const int32_t* scaling = p->scaling + 2 * c;
    const int8_t* in = p->in + c;
    int32_t sums[4] = {scaling[0], scaling[2], scaling[4], scaling[6]};
    for (const sk_int32* offset = p->offsets; offset < end; offset += 2, w += 8) {
      const int8_t* first = in + offset[0];
      const int8_t* second = in + offset[1];
      sums[0] += first[0] * w[0] + second[0] * w[1];
      sums[1] += first[1] * w[2] + second[1] * w[3];
      sums[2] += first[2] * w[4] + second[2] * w[5];
      sums[3] += first[3] * w[6] + second[3] * w[7];
    }
    sk_byte* out = p->out + c;
    const int32_t left = p->channels - c, zero = p->zero;
    out[0] = sk_requantize(sums[0], scaling[1], zero);
    if (left > 1) out[1] = sk_requantize(sums[1], scaling[3], zero);
    if (left > 2) out[2] = sk_requantize(sums[2], scaling[5], zero);
    if (left > 3) out[3] = sk_requantize(sums[3], scaling[7], zero);
  }
}
#endif

#ifdef SK_HELIUM
// Eight channels at a time: q0 sums the even ones, and q2 the odd ones.
SK_INLINE void sk_filter_pixel(const sk_pixel* pixel) {
  __asm__ volatile(
      "push {r4-r8}\n"
      "ldm %0, {r0, r2-r6, r8, r12}\n"
      "mov r1, r12\n"
      "1: vld40.32 {q0, q1, q2, q3}, [r3]\n"
      "vld41.32 {q0, q1, q2, q3}, [r3]\n"
      "vld42.32 {q0, q1, q2, q3}, [r3]\n"
      "vld43.32 {q0, q1, q2, q3}, [r3]!\n"
      "mov r12, r1\n"
      "dls lr, r8\n"
      "2: ldr r7, [r12], #4\n"
      "add r7, r7, r0\n"
      "vldrb.s16 q4, [r7]\n"
      "vldrh.u16 q5, [r2], #16\n"
      "vmullb.s16 q6, q4, q5\n"
      "vadd.i32 q0, q0, q6\n"
      "vmullt.s16 q6, q4, q5\n"
      "vadd.i32 q2, q2, q6\n"
      "le lr, 2b\n"
      // Requantize
      "vrmulh.s32 q0, q0, q1\n"
      "vrmulh.s32 q2, q2, q3\n"
      "vqmovnb.s32 q1, q0\n"
      "vqmovnt.s32 q1, q2\n"
      "vqadd.s16 q1, q1, r6\n"
      "vqmovnb.s16 q0, q1\n"
      "vctp.16 r5\n"
      "vpst\n"
      "vstrbt.16 q0, [r4], #8\n"
      "add r0, r0, #8\n"
      "subs r5, r5, #8\n"
      "bgt 1b\n"
      "pop {r4-r8}\n"
      :
      : "r"(pixel)
      : "r0", "r1", "r2", "r3", "r12", "lr", "q0", "q1", "q2", "q3", "q4", "q5", "q6", "cc",
        "memory");
}
#endif

#ifdef SK_PLAIN
static void sk_filter_pixel(const sk_pixel* p) {
  const int32_t group = p->packing->group;
  const int32_t run = p->packing->run;
  for (int32_t c = 0; c < p->channels; ++c) {
    const int16_t* w = p->weights + (c - c % group) * p->taps + c % group * run;
    int32_t sum = p->scaling[2 * c];
    for (int32_t tap = 0; tap < p->taps; tap += run, w += group * run) {
      for (int32_t i = 0; i < run; ++i) sum += p->in[p->offsets[tap + i] + c] * w[i];
    }
    p->out[c] = sk_requantize(sum, p->scaling[2 * c + 1], p->zero);
  }
}
#endif

static void sk_list_taps(const sk_layer* a, int32_t top, int32_t left, int32_t start,
                         int32_t padding, sk_int32* offsets) {
  const uint32_t width = (uint32_t)a->x.size;
  const int32_t step = a->pixels.in_step;
  const int32_t gap = a->x.dilation;
  const int32_t right = left + a->x.kernel * gap;
  for (int32_t i = a->y.kernel, y = top; i > 0; --i, y += a->y.dilation) {
    const uint32_t limit = y < 0 || y >= a->y.size ? 0 : width;
    const int32_t line = y * (int32_t)width * step - start;
    for (int32_t x = left; x != right; x += gap) {
      *offsets++ = (uint32_t)x < limit ? line + x * step : padding;
    }
  }
}

void sk_depthwise(const sk_depthwise_args* a) {
  const int32_t taps = a->packing.depth;
  sk_int32* offsets = (sk_int32*)(void*)a->scratch;
  int8_t* padding = a->scratch + 4 * taps;
  for (int32_t c = 0; c < a->pixels.channels; ++c) ((sk_byte*)padding)[c] = (int8_t)a->in_zero;
  offsets[taps - 1] = 0;  // The last tap may be mere filling, with a weight of 0
  sk_pixel pixel = {a->in,
                    (const int16_t*)a->weights,
                    a->scaling,
                    a->out,
                    a->pixels.channels,
                    a->out_zero,
                    taps,
                    offsets,
                    &a->packing};
  const int32_t y_end = a->y.size - (a->y.kernel - 1) * a->y.dilation;
  const int32_t x_end = a->x.size - (a->x.kernel - 1) * a->x.dilation;
  const int32_t pixels = a->y.out * a->x.out;
#ifdef SK_DSP
  const int is_bytewise = sk_needs_single_bytes(a->in, padding, a->pixels.in_step);
#endif
  int was_inside = 0;
  for (int32_t done = 0; done < pixels; ++done) {
    const int32_t at = a->pixels.backward ? pixels - 1 - done : done;
    const int32_t top = at / a->x.out * a->y.stride - a->y.pad;
    const int32_t left = at % a->x.out * a->x.stride - a->x.pad;
    const int inside = (top | left) >= 0 && top < y_end && left < x_end;
    const int32_t start = inside ? (top * a->x.size + left) * a->pixels.in_step : 0;
    // All windows inside the image have the same list.
    if (!inside || !was_inside) {
      sk_list_taps(a, top, left, start, (int32_t)(padding - a->in), offsets);
    }
    was_inside = inside;
    pixel.in = a->in + start;
    pixel.out = a->out + at * a->pixels.out_step;
#ifdef SK_DSP
    if (is_bytewise) {
      sk_filter_single_bytes(&pixel);
      continue;
    }
#endif
    sk_filter_pixel(&pixel);
  }
}
