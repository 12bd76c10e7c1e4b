// Any convolution or matrix product, summed in float. It is the fallback for layers that the int8
// kernels cannot compute.

#include "targets/cortex_m/kernels/layers/float_conv.h"

#include "targets/cortex_m/kernels/layers/dot.h"

static void sk_gather_floats(const sk_float_conv_args* a, int32_t pixel, int32_t first,
                             int32_t channels, sk_float* patch) {
  const int32_t top = pixel / a->x.out * a->y.stride - a->y.pad;
  const int32_t left = pixel % a->x.out * a->x.stride - a->x.pad;
  for (int32_t i = 0, y = top; i < a->y.kernel; ++i, y += a->y.dilation) {
    for (int32_t j = 0, x = left; j < a->x.kernel; ++j, x += a->x.dilation) {
      const int inside = (y | x) >= 0 && y < a->y.size && x < a->x.size;
      const int32_t start = (y * a->x.size + x) * a->pixels.in_step + first;
      for (int32_t c = 0; c < channels; ++c) {
        *patch++ = inside ? sk_load(&a->from, a->in, start + c) : 0;
      }
    }
  }
}

void sk_float_conv(const sk_float_conv_args* a) {
  const int32_t pixels = a->y.out * a->x.out;
  const int32_t channels = a->pixels.channels / a->groups;
  const int32_t filters = a->pixels.filters / a->groups;
  const int32_t depth = a->y.kernel * a->x.kernel * channels;
  sk_float* patch = (sk_float*)a->scratch;
  for (int32_t done = 0; done < pixels; ++done) {
    const int32_t at = a->pixels.backward ? pixels - 1 - done : done;
    for (int32_t f = 0; f < a->pixels.filters; ++f) {
      if (f % filters == 0) sk_gather_floats(a, at, f / filters * channels, channels, patch);
      const float sum = sk_dot(patch, a->weights, a->weight_type, f * depth, depth);
      sk_store(&a->to, a->out, at * a->pixels.out_step + f,
               sk_times(sum, a->scaling[2 * f]) + a->scaling[2 * f + 1]);
    }
  }
}
