#pragma once

#include "targets/offload/accelerator.h"
#include "targets/offload/layer.h"

namespace skerry::tda4vm {

using offload::Layer;
using offload::Operand;

/// The operators of TI's table, with their limits on shapes and attributes.
const offload::OperatorLimits& operators();

/// The factor by which a Resize that is within the limits enlarges height and width.
Index resize_factor(const Layer& layer);

/// The operators whose inputs, weights and results may differ in width.
std::vector<Op> width_changers();

/// Checks the limits on ranks and number formats, which apply to every layer.
void check_formats(const Layer& layer);

/// The width of a quantized tensor: 8 or 16.
int bits_of(const Operand& operand);

/// Whether the layer is a convolution or a matrix product.
bool is_product(const Layer& layer);

}  // namespace skerry::tda4vm
