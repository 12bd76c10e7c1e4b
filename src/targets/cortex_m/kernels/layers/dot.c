#include "targets/cortex_m/kernels/layers/dot.h"

float sk_dot(const sk_float* x, const void* weights, int32_t type, int32_t first, int32_t count) {
  const sk_float* end = x + count;
  float sum = 0;
  if (type == SK_INT8) {
    for (const int8_t* w = (const int8_t*)weights + first; x < end;)
      sum += sk_times(*x++, (float)*w++);
  } else if (type == SK_INT16) {
    for (const sk_int16* w = (const sk_int16*)weights + first; x < end;)
      sum += sk_times(*x++, (float)*w++);
  } else {
    const sk_float* w = (const sk_float*)weights + first;
    for (; end - x >= 4; x += 4, w += 4)
      sum +=
          sk_times(x[0], w[0]) + sk_times(x[1], w[1]) + sk_times(x[2], w[2]) + sk_times(x[3], w[3]);
    while (x < end) sum += sk_times(*x++, *w++);
  }
  return sum;
}
