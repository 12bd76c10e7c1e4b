// A strided copy, which serves for transposing, slicing, joining, repeating and filling.

#include "targets/cortex_m/kernels/tensor/copy.h"

#include "targets/cortex_m/kernels/common/bytes.h"

void sk_copy(const sk_copy_args* a) {
  const int32_t* o = a->out_strides;
  const int32_t* s = a->in_strides;
  const int32_t count = a->sizes[3], out_step = o[3], in_step = s[3], run = a->run;
  const int32_t steps = o[0] | o[1] | o[2] | o[3] | s[0] | s[1] | s[2] | s[3];
  const int is_bytewise = sk_needs_single_bytes(a->in, a->out, steps);
  for (int32_t i = 0; i < a->sizes[0]; ++i) {
    for (int32_t j = 0; j < a->sizes[1]; ++j) {
      for (int32_t k = 0; k < a->sizes[2]; ++k) {
        int8_t* out = a->out + (i * o[0] + j * o[1] + k * o[2]);
        const int8_t* in = (const int8_t*)a->in + (i * s[0] + j * s[1] + k * s[2]);
        if (run == 1) {
          for (int32_t n = 0; n < count; ++n) out[n * out_step] = in[n * in_step];
        } else if (is_bytewise) {
          for (int32_t n = 0; n < count; ++n)
            sk_copy_single_bytes(out + n * out_step, in + n * in_step, run);
        } else {
          for (int32_t n = 0; n < count; ++n)
            sk_copy_bytes(out + n * out_step, in + n * in_step, run);
        }
      }
    }
  }
}
