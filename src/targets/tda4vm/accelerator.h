#pragma once

#include "targets/offload/accelerator.h"

namespace skerry::tda4vm {

/// The C7x DSP of TI's TDA4VM with its matrix unit, as release 11.0 of TIDL drives them.
const offload::Accelerator& accelerator();

// The parts of that description.

/// Estimates a subnet's costs by the model in docs/targets/tda4vm.md. The result has no binary.
offload::CompiledSubnet estimate(const offload::Subnet& subnet);

/// The emulator runs the subnet itself, so `binary` is unused. Throws if a layer breaks a limit.
std::unique_ptr<offload::Emulator> open_emulator(const offload::Subnet& subnet,
                                                 std::string_view binary);

/// Describes TI's tools, and writes the files for them: tidl_options.json, a README.txt on how to
/// use it, and a float copy of a model that has more than 8 bits.
const offload::VendorTools& vendor_tools();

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
