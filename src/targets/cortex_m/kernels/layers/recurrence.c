// Recurrent layers. Each time step multiplies its own input, so memory does not grow with the
// length of the sequence.

#include "targets/cortex_m/kernels/layers/recurrence.h"

#include "targets/cortex_m/kernels/common/exp.h"
#include "targets/cortex_m/kernels/layers/dot.h"

// The contribution of a state vector to one row of the gates.
static float sk_from_state(const sk_recurrence_args* a, int32_t direction, int32_t row,
                           const sk_float* state) {
  const int32_t rows = a->gates * a->hidden;
  const int32_t first = (direction * rows + row) * a->hidden;
  return sk_dot(state, a->state_weights, SK_FLOAT, first, a->hidden) +
         ((const sk_float*)a->bias)[(2 * direction + 1) * rows + row];
}

// Advances the state by one time step. On entry, `g` holds the input's contribution to the gates.
static void sk_advance(const sk_recurrence_args* a, int32_t direction, sk_float* g, sk_float* h,
                       sk_float* c) {
  const int32_t n = a->hidden;
  for (int32_t row = 0; row < (a->gates == 3 ? 2 : a->gates) * n; ++row) {
    const float sum = g[row] + sk_from_state(a, direction, row, h);
    g[row] = a->gates == 1 || row >= 3 * n ? sk_tanh(sum) : sk_sigmoid(sum);
  }
  if (a->gates == 3) {
    sk_float* reset = g + n;
    for (int32_t i = 0; i < n && !a->linear_before_reset; ++i) reset[i] = sk_times(reset[i], h[i]);
    for (int32_t i = 0; i < n; ++i) {
      const float sum = sk_from_state(a, direction, 2 * n + i, a->linear_before_reset ? h : reset);
      g[2 * n + i] =
          sk_tanh(g[2 * n + i] + (a->linear_before_reset ? sk_times(reset[i], sum) : sum));
    }
  }
  for (int32_t i = 0; i < n; ++i) {
    if (a->gates == 4) {
      c[i] = sk_times(g[2 * n + i], c[i]) + sk_times(g[i], g[3 * n + i]);
      h[i] = g[n + i] * sk_tanh(c[i]);
    } else {
      h[i] = a->gates == 3 ? g[2 * n + i] + sk_times(g[i], h[i] - g[2 * n + i]) : g[i];
    }
  }
}

void sk_recurrence(const sk_recurrence_args* a) {
  const int32_t rows = a->gates * a->hidden;
  const int32_t states = a->directions * a->batch * a->hidden;
  sk_float* hidden = (sk_float*)a->out;
  sk_float* cell = hidden + (a->gates == 4 ? states : 0);
  sk_float* all = cell + states;
  sk_float* x = (sk_float*)a->scratch;
  sk_float* gates = x + a->inputs;
  for (int32_t i = 0; i < states; ++i) {
    cell[i] = ((const sk_float*)a->first_cell)[i];
    hidden[i] = ((const sk_float*)a->first_hidden)[i];
  }
  for (int32_t lane = 0; lane < a->directions * a->batch; ++lane) {
    const int32_t direction = lane / a->batch;
    const int32_t at = lane * a->hidden;
    for (int32_t done = 0; done < a->steps; ++done) {
      const int32_t t = direction == 1 || a->reverse ? a->steps - 1 - done : done;
      const int32_t start = (t * a->batch + lane % a->batch) * a->inputs;
      for (int32_t i = 0; i < a->inputs; ++i) x[i] = sk_load(&a->from, a->in, start + i);
      for (int32_t row = 0; row < rows; ++row) {
        const int32_t first = (direction * rows + row) * a->inputs;
        gates[row] = sk_dot(x, a->input_weights, SK_FLOAT, first, a->inputs) +
                     ((const sk_float*)a->bias)[2 * direction * rows + row];
      }
      sk_advance(a, direction, gates, hidden + at, cell + at);
      for (int32_t i = at; i < at + a->hidden && a->keeps_all; ++i) all[t * states + i] = hidden[i];
    }
  }
}
