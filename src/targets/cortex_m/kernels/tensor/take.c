// Gather: picks positions along one axis.

#include "targets/cortex_m/kernels/tensor/take.h"

#include "targets/cortex_m/kernels/common/bytes.h"

int32_t sk_take(const sk_take_args* a) {
  const sk_int32* indices = (const sk_int32*)a->indices;
  const int8_t* in = (const int8_t*)a->in;
  const int32_t size = a->size, run = a->run, count = a->count;
  for (int32_t j = 0; j < count; ++j) {
    if (indices[j] < -size || indices[j] >= size) return 1;
  }
  int8_t* out = a->out;
  const int is_bytewise = sk_needs_single_bytes(in, out, run);
  for (int32_t i = a->outer; i > 0; --i, in += size * run) {
    for (int32_t j = 0; j < count; ++j, out += run) {
      const int8_t* from = in + (indices[j] < 0 ? indices[j] + size : indices[j]) * run;
      if (is_bytewise) {
        sk_copy_single_bytes(out, from, run);
      } else {
        sk_copy_bytes(out, from, run);
      }
    }
  }
  return 0;
}
