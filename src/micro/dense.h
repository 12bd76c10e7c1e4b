#pragma once

#include "micro/layer.h"

typedef sk_layer sk_dense_args;
void sk_dense(const sk_dense_args* a);
