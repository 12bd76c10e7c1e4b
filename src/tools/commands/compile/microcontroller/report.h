#pragma once

#include "targets/cortex_m/compiler/compiler.h"
#include "tools/commands/compile/target_report.h"

namespace skerry {

/// The table that a terminal shows: the functions for inputs and outputs, or each step.
enum class FirmwareListing { ports, steps };

TargetReport firmware_report(const cortex_m::CompiledFirmware& firmware, FirmwareListing listing);

Json json_of(const cortex_m::Call& call);

/// Such as "39,116 bytes (38.2 KiB)".
std::string exact_bytes_text(Index bytes);

}  // namespace skerry
