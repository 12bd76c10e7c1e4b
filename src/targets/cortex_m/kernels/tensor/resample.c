// Linear and cubic resizing along one axis.

#include "targets/cortex_m/kernels/tensor/resample.h"

void sk_resample(const sk_resample_args* a) {
  for (int32_t row = 0; row < a->outer * a->count; ++row) {
    const int32_t first = row % a->count * a->taps;
    const int32_t start = row / a->count * a->size;
    for (int32_t i = 0; i < a->inner; ++i) {
      float sum = 0;
      for (int32_t tap = first; tap < first + a->taps; ++tap) {
        sum += sk_times(a->weights[tap],
                        sk_load(&a->from, a->in, (start + a->sources[tap]) * a->inner + i));
      }
      sk_store(&a->to, a->out, row * a->inner + i, sum);
    }
  }
}
