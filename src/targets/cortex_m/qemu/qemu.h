#pragma once

#include <filesystem>

#include "core/platform/files/paths.h"
#include "targets/cortex_m/compiler/plan/emulator.h"

namespace skerry::qemu {

/// One run on a board. QEMU counts instructions exactly, but knows nothing of cycles.
struct Measurement {
  std::string_view machine;
  Index instructions = 0;
  Index stack_bytes = 0;  ///< The most stack that the run wrote to
  Index ram_bytes = 0;    ///< Includes that stack
  Index flash_bytes = 0;

  /// Each step with its instructions. They come from a second build, which adds a few to each.
  std::vector<std::pair<cortex_m::Call, Index>> steps;
};

/// A compiled model on QEMU's board for its core. Each run starts the board anew.
class QemuModel final : public cortex_m::FirmwareModel {
 public:
  /// Builds the files in `sources` with arm-none-eabi-gcc. If a tool is missing, the error gives
  /// the command that installs it.
  QemuModel(cortex_m::FirmwarePlan plan, ModelInfo info, const std::filesystem::path& sources);

  Measurement measure(std::span<const Tensor> inputs) const;

 private:
  std::string execute(const std::string& inputs) const override;
  void build(const std::string& program, bool profiles) const;
  std::string run_program(const std::string& program, const std::string& inputs) const;

  std::filesystem::path sources_;
  TemporaryFolder folder_;
};

// A minimal firmware that runs a compiled model on one of QEMU's boards, and measures it.

inline constexpr Index most_ram = 4 << 20;
inline constexpr Index most_constants = 16 << 20;

/// What the firmware writes after the outputs. With `PROFILE` defined, it is followed by the
/// counter's value after each step.
struct Trailer {
  std::uint32_t start;
  std::uint32_t end;
  std::uint32_t stack_bytes;
  std::uint32_t static_bytes;
  std::uint32_t flash_bytes;
  std::int32_t status;  ///< The result of the model's run function
};

/// The firmware reads the inputs from standard input, runs the model once, and writes the outputs
/// and a `Trailer` to standard output.
std::string firmware_source(const cortex_m::FirmwarePlan& plan, const QemuBoard& board);

/// Include this before the model's source to record the counter after each step.
std::string profile_header(const QemuBoard& board);

std::string linker_script(const QemuBoard& board);

}  // namespace skerry::qemu
