#pragma once

#include <filesystem>

#include "tools/commands/common/options.h"

namespace skerry {

/// Loads and compiles a model, or opens a folder that `compile` wrote.
std::shared_ptr<const Runnable> open_model(const std::filesystem::path& path,
                                           const EngineOptions& options,
                                           Device device = Device::local);

/// These throw for an unknown name, and list the known ones.
std::size_t input_index(const ModelInfo& info, std::string_view name);
std::size_t output_index(const ModelInfo& info, std::string_view name);

}  // namespace skerry
