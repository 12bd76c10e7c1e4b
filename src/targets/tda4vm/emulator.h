#pragma once

#include "targets/offload/accelerator.h"

namespace skerry::tda4vm {

/// The emulator runs the subnet itself, so `binary` is unused. Throws if a layer breaks a limit.
std::unique_ptr<offload::Emulator> open_emulator(const offload::Subnet& subnet,
                                                 std::string_view binary);

}  // namespace skerry::tda4vm
