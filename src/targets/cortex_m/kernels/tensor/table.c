// A lookup table, which computes any function of one byte.

#include "targets/cortex_m/kernels/tensor/table.h"

#include "targets/cortex_m/kernels/common/bytes.h"

void sk_table(const sk_table_args* a) {
  const int8_t* table = a->table;
  const int8_t* in = a->in;
  const int8_t* end = in + a->count;
  int8_t* out = a->out;
#ifdef SK_HELIUM
  for (; end - in >= 16; in += 16, out += 16) {
    vstrbq_s8(out, vldrbq_gather_offset_s8(table, vldrbq_u8((const uint8_t*)in)));
  }
#endif
  while (in < end) *out++ = table[(uint8_t)*in++];
}
