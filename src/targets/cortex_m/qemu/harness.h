#pragma once

// A minimal firmware that runs a compiled model on one of QEMU's boards, and measures it.

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::qemu {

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
