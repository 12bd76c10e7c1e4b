#pragma once

#include "targets/cortex_m/kernels/common/base.h"

typedef struct {
  int8_t* out;
  const int8_t* in;
  const int8_t* table;  // Indexed by the input's bits, read as unsigned
  int32_t count;
} sk_table_args;

void sk_table(const sk_table_args* a);
