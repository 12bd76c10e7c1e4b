#pragma once

#include "targets/offload/accelerator.h"

namespace skerry::tda4vm {

inline constexpr Index l2_bytes = 448 << 10;
inline constexpr Index msmc_bytes = 8 << 20;

/// A program without bytes, with the estimates of the model in docs/targets/tda4vm.md.
offload::CompiledSubnet estimate(const offload::Subnet& subnet);

}  // namespace skerry::tda4vm
