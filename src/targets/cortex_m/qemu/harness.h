#pragma once

// The firmware around a compiled model on one of QEMU's boards.

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::qemu {

inline constexpr Index most_ram = 4 << 20;
inline constexpr Index most_constants = 16 << 20;

/// What the firmware writes after the outputs. With `PROFILE` defined, the counter after each step
/// follows.
struct Trailer {
  std::uint32_t start;
  std::uint32_t end;
  std::uint32_t stack_bytes;
  std::uint32_t static_bytes;
  std::uint32_t flash_bytes;
  std::int32_t status;  ///< What the run gave
};

/// It reads the inputs from standard input, runs the model once, and writes to standard output.
std::string firmware_source(const cortex_m::FirmwarePlan& plan, const QemuBoard& board);

/// To put before the model's source, for `PROFILE`.
std::string profile_header(const QemuBoard& board);

std::string linker_script(const QemuBoard& board);

}  // namespace skerry::qemu
