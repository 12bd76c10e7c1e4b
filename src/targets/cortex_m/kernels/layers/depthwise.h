#pragma once

#include "targets/cortex_m/kernels/layers/layer.h"

// The weights are int16, and a filter's depth is its number of taps.
typedef sk_layer sk_depthwise_args;

// Never inlined, because its assembly changes Helium's predicate register, which an asm statement
// cannot declare.
void sk_depthwise(const sk_depthwise_args* a) SK_APART;
