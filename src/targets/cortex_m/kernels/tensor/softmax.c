// Softmax of each row. It computes each exponential twice, to need no scratch memory.

#include "targets/cortex_m/kernels/tensor/softmax.h"

#include "targets/cortex_m/kernels/common/exp.h"

void sk_softmax(const sk_softmax_args* a) {
  for (int32_t first = 0; first < a->rows * a->columns; first += a->columns) {
    const int32_t end = first + a->columns;
    float most = sk_load(&a->from, a->in, first);
    for (int32_t i = first + 1; i < end; ++i) {
      const float x = sk_load(&a->from, a->in, i);
      most = x > most ? x : most;
    }
    float sum = 0;
    for (int32_t i = first; i < end; ++i) sum += sk_exp(sk_load(&a->from, a->in, i) - most);
    for (int32_t i = first; i < end; ++i) {
      sk_store(&a->to, a->out, i, sk_exp(sk_load(&a->from, a->in, i) - most) / sk_rounded(sum));
    }
  }
}
