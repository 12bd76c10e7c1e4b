#pragma once

#include "targets/offload/layer.h"

namespace skerry::tda4vm {

/// The operators whose inputs, weights and results may differ in width.
std::vector<Op> width_changers();

/// The limits on every layer's ranks and number formats.
void check_codings(const offload::Layer& layer);

/// 8 or 16, of a quantized tensor.
int bits_of(const offload::Operand& operand);

/// Whether the layer multiplies by its second input and sums.
bool is_product(const offload::Layer& layer);

}  // namespace skerry::tda4vm
