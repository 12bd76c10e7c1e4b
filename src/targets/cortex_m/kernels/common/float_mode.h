#pragma once

#include "targets/cortex_m/kernels/common/base.h"

// Sets how the FPU rounds and whether it flushes tiny numbers to zero, and gives the former mode.
// 0 is IEEE 754's default. A program that is linked with -ffast-math starts in another.
int32_t sk_swap_float_mode(int32_t mode) SK_APART;
