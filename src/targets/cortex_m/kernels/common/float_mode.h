#pragma once

#include "targets/cortex_m/kernels/common/base.h"

// Sets how the FPU rounds and whether it flushes subnormal numbers to zero, and returns the
// previous mode. Mode 0 is the default of IEEE 754. A program linked with -ffast-math starts in
// another mode.
int32_t sk_swap_float_mode(int32_t mode) SK_APART;
