#pragma once

#include "targets/offload/accelerator.h"

namespace skerry::tda4vm {

/// There is no program: the subnet is all that it needs. Throws if a layer is outside the limits.
std::unique_ptr<offload::Emulator> open_emulator(const offload::Subnet& subnet,
                                                 std::string_view binary);

}  // namespace skerry::tda4vm
