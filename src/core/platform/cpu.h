#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "core/platform/isa.h"

namespace skerry {

std::string_view name_of(Isa isa);

/// The instruction sets that this CPU has, the best last.
std::vector<Isa> supported_isas();

/// The best set that this CPU has and `SKERRY_ISA` allows.
Isa default_isa();

/// Whether this CPU multiplies bfloat16 numbers, and the kernels of `isa` can use that.
bool has_bf16(Isa isa);

/// Cores that this process may use, given its affinity mask and its container's quota.
int usable_cores();

/// One core's L2 cache.
std::size_t l2_cache_bytes();

/// Such as "AMD EPYC".
std::string cpu_name();

}  // namespace skerry
