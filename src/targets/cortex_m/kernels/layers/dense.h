#pragma once

#include "targets/cortex_m/kernels/layers/layer.h"

typedef sk_layer sk_dense_args;
void sk_dense(const sk_dense_args* a);
