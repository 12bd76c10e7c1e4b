#pragma once

#include "targets/offload/layer.h"

namespace skerry::tda4vm {

/// The operators whose inputs, weights and results may differ in width.
std::vector<Op> width_changers();

/// Checks the limits on ranks and number formats, which apply to every layer.
void check_formats(const offload::Layer& layer);

/// The width of a quantized tensor: 8 or 16.
int bits_of(const offload::Operand& operand);

/// Whether the layer is a convolution or a matrix product.
bool is_product(const offload::Layer& layer);

}  // namespace skerry::tda4vm
