#pragma once

#include "targets/cortex_m/kernels/common/real.h"

// An RNN, a GRU or an LSTM, as the number of gates says, with ONNX's layouts and default
// activations. Everything but `in` is float. `out` holds the last hidden state, then an LSTM's last
// cell state, and then, with `keeps_all`, the hidden state of every step.
typedef struct {
  void* out;
  const void* in;
  const void* input_weights;
  const void* state_weights;
  const void* bias;
  const void* first_hidden;
  const void* first_cell;
  void* scratch;
  int32_t steps, batch, inputs, hidden, gates, directions, reverse, linear_before_reset, keeps_all;
  sk_coding from;
} sk_recurrence_args;

void sk_recurrence(const sk_recurrence_args* a);
