#pragma once

// The firmware around a compiled model on one of QEMU's boards.

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::qemu {

struct Board {
  std::string_view target;
  std::string_view machine;
  std::uint32_t counter;  ///< The address of a free-running one
  double ticks;           ///< Of that, for an instruction
  std::uint32_t ram;
  std::uint32_t constants;
};

inline constexpr Index most_ram = 4 << 20;
inline constexpr Index most_constants = 16 << 20;

/// Throws if the target has none.
const Board& board_for(const Target& target);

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
std::string firmware_source(const cortex_m::FirmwarePlan& plan, const Board& board);

/// To put before the model's source, for `PROFILE`.
std::string profile_header(const Board& board);

std::string linker_script(const Board& board);

}  // namespace skerry::qemu
