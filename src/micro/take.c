// Picks positions along one axis.

#include "micro/take.h"

#include "micro/bytes.h"

void sk_take(const sk_take_args* a) {
  const sk_int32* indices = (const sk_int32*)a->indices;
  const int8_t* in = (const int8_t*)a->in;
  const int32_t size = a->size, run = a->run;
  int8_t* out = a->out;
  for (int32_t i = 0; i < a->outer; ++i, in += size * run) {
    for (int32_t j = 0; j < a->count; ++j, out += run) {
      const int32_t index = indices[j] < 0 ? indices[j] + size : indices[j];
      sk_copy_bytes(out, in + sk_clamp(index, 0, size - 1) * run, run);
    }
  }
}
