#pragma once

#include "targets/cortex_m/kernels/layers/layer.h"

typedef sk_layer sk_conv_args;
void sk_conv(const sk_conv_args* a);
