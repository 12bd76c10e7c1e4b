#pragma once

#include <filesystem>

#include "targets/offload/compiler/split_model.h"
#include "tools/commands/common/options.h"
#include "tools/commands/files/input_files.h"

namespace skerry {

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

/// Nothing unless `path` is a compiled folder.
std::optional<Emulation> emulation_of(const std::filesystem::path& path, Device device);

/// Emulated here, or built and run under QEMU.
std::shared_ptr<const Runnable> open_compiled_folder(const std::filesystem::path& folder,
                                                     const EngineOptions& options, Device device);

}  // namespace skerry
