#pragma once

#include "targets/cortex_m/kernels/common/real.h"

// The sum of `x[i] * weights[first + i]`, where the weights have that type.
float sk_dot(const sk_float* x, const void* weights, int32_t type, int32_t first,
             int32_t count) SK_APART;
