#pragma once

#include "targets/cortex_m/kernels/common/real.h"

// Returns the sum of `x[i] * weights[first + i]`. The weights may be int8, int16 or float.
float sk_dot(const sk_float* x, const void* weights, int32_t type, int32_t first,
             int32_t count) SK_APART;
