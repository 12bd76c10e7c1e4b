#pragma once

#include "targets/cortex_m/kernels/layers/layer.h"

// Its weights are int16, and a filter's depth is its taps.
typedef sk_layer sk_depthwise_args;

// Apart, since its assembly changes Helium's predicate, which a statement cannot declare.
void sk_depthwise(const sk_depthwise_args* a) SK_APART;
