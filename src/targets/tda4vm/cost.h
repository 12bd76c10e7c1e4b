#pragma once

#include "targets/offload/accelerator.h"

namespace skerry::tda4vm {

/// Estimates a subnet's costs by the model in docs/targets/tda4vm.md. The result has no binary.
offload::CompiledSubnet estimate(const offload::Subnet& subnet);

}  // namespace skerry::tda4vm
