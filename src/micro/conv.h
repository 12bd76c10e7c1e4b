#pragma once

#include "micro/layer.h"

typedef sk_layer sk_conv_args;
void sk_conv(const sk_conv_args* a);
