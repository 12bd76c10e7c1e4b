#pragma once

#include "targets/offload/accelerator.h"

namespace skerry::tda4vm {

/// The C7x DSP of TI's TDA4VM with its matrix unit, as release 11.0 of TIDL drives them.
const offload::Accelerator& accelerator();

// The parts of that description, each in a file of its own.

/// Estimates a subnet's costs by the model in docs/targets/tda4vm.md. The result has no binary.
offload::CompiledSubnet estimate(const offload::Subnet& subnet);

/// The emulator runs the subnet itself, so `binary` is unused. Throws if a layer breaks a limit.
std::unique_ptr<offload::Emulator> open_emulator(const offload::Subnet& subnet,
                                                 std::string_view binary);

/// Describes TI's tools, and writes the files for them: tidl_options.json, a README.txt on how to
/// use it, and a float copy of a model that has more than 8 bits.
const offload::VendorTools& vendor_tools();

}  // namespace skerry::tda4vm
