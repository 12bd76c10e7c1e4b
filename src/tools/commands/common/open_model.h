#pragma once

#include <filesystem>

#include "tools/commands/common/options.h"

namespace skerry {

/// Loads and compiles a model, or opens a folder that `compile` wrote.
std::shared_ptr<const Runnable> open_model(const std::filesystem::path& path,
                                           const EngineOptions& options,
                                           Device device = Device::local);

}  // namespace skerry
