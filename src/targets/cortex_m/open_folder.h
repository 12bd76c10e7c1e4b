#pragma once

#include "targets/target.h"

namespace skerry::cortex_m {

/// Emulates the folder's plan, or builds its sources to run them under QEMU.
std::shared_ptr<const CompiledModel> open_folder(const StoredFolder& folder);

}  // namespace skerry::cortex_m
