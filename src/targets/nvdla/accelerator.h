#pragma once

#include "targets/offload/accelerator.h"

namespace skerry::nvdla {

/// NVDLA in the configuration `nv_small`. Each subgraph becomes a loadable.
const offload::Accelerator& accelerator();

/// Returns an emulator that runs the loadable in the simulator. The subnet supplies the shapes and
/// types of the ports, and the layers' names. Throws if the loadable's ports do not match it.
std::unique_ptr<offload::Emulator> emulate(const offload::Subnet& subnet,
                                           std::string_view loadable);

}  // namespace skerry::nvdla
