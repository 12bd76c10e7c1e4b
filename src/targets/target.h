#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <string>
#include "core/base/shape.h"

namespace skerry {

class CompiledModel;
struct StoredFolder;
namespace offload {
struct Accelerator;
}

/// Where a compiled model runs: in Skerry's own emulator, or under QEMU.
enum class Device { local, qemu };

/// The most memory that a compiled model may take, in bytes.
struct Budget {
  std::optional<Index> ram;
  std::optional<Index> flash;
};

/// The SIMD instructions of a Cortex-M. They decide the order of its weights.
enum class Extension { none, dsp, helium };

/// One of QEMU's machines, with the addresses that a firmware needs on it.
struct QemuBoard {
  std::string_view machine;
  std::uint32_t counter = 0;  ///< A free-running counter
  double ticks = 0;           ///< How far that counter advances for each instruction
  std::uint32_t ram = 0;
  std::uint32_t constants = 0;
};

/// A chip that a model can be compiled for. target.cpp has a row for each.
struct Target {
  std::string_view name;
  std::string_view alias;  ///< Another tool's name for it; may be empty
  std::string_view summary;
  std::string_view produces;

  /// Makes a folder that was compiled for this target ready to run.
  std::shared_ptr<const CompiledModel> (*open)(const StoredFolder& folder) = nullptr;

  // A microcontroller sets these three.
  Extension extension = Extension::none;
  std::string_view flags;  ///< For arm-none-eabi-gcc
  std::optional<QemuBoard> qemu;

  /// Null unless the model is split between an accelerator and the CPU.
  const offload::Accelerator& (*accelerator)() = nullptr;
};

std::span<const Target> targets();

/// Finds a target by name or alias, in any letter case. The error for an unknown one lists them
/// all.
const Target& find_target(std::string_view name);

/// A node that a target cannot run.
struct UnsupportedNode {
  std::string name;
  std::string op;
  std::string reason;
};

}  // namespace skerry
