#pragma once

#include <filesystem>

#include "core/base/progress.h"
#include "core/runtime/engine.h"
#include "targets/offload/compiler/split_model.h"
#include "tools/commands/files/input_files.h"
#include "tools/commands/files/model_files.h"

namespace skerry {

/// Where a command runs.
enum class Device { local, qemu };

/// Contents, by their paths within a folder.
using FolderFiles = std::map<std::string, std::string>;

/// Throws if a compilation into `folder` would lose an input or a file of the user's.
void check_compiled_folder(const std::filesystem::path& folder, const InputFiles& inputs);

/// Replaces an earlier compilation, as `OutputFolder` does.
void write_compiled_folder(const std::filesystem::path& folder, const InputFiles& inputs,
                           const std::string& plan, const FolderFiles& files, Progress& progress);

/// The text of its plan.json, or nothing unless that is ours. It may be damaged, or from another
/// version.
std::string plan_in(const std::filesystem::path& folder);

/// Whether `path` is a folder that was compiled for an accelerator.
bool is_offloaded_folder(const std::filesystem::path& path);

/// Null unless `path` is a compiled folder.
const Target* compiled_target(const std::filesystem::path& path);

/// Emulated here, or built and run under QEMU.
std::shared_ptr<const Runnable> open_compiled_folder(const std::filesystem::path& folder,
                                                     const EngineOptions& options, Device device);

}  // namespace skerry
