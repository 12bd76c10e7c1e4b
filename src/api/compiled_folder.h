#pragma once

#include <filesystem>

#include "api/commands.h"
#include "report/compilation.h"
#include "targets/cortex_m/emulator.h"

namespace skerry {

/// Throws unless `folder` can take a compilation without losing anything but an earlier one.
void check_compiled_folder(const std::filesystem::path& folder);

/// Whether its build/main.cpp is no longer what the compiler wrote.
bool has_edited_example(const std::filesystem::path& folder);

/// `model` is the bytes of the quantized one. No file appears until all are written, and an edited
/// example stays.
void write_compiled_folder(const CompileResult& result, const std::string& model,
                           Progress& progress);

/// Emulated here, or built and run under QEMU.
std::shared_ptr<const cortex_m::CompiledModel> open_compiled_folder(
    const std::filesystem::path& folder, Device device);

}  // namespace skerry
