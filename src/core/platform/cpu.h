#pragma once

#include <cstddef>
#include <optional>
#include <span>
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

/// Whether this CPU has vector adders beside its multiply-add units, as AMD's Zen cores do.
bool has_spare_adders();

/// Cores that this process may use, given its affinity mask and its container's quota.
int usable_cores();

/// One core's L2 cache.
std::size_t l2_cache_bytes();

/// Such as "AMD EPYC".
std::string cpu_name();

/// The CPU time that this process's control groups allow, in cores and rounded up. Nothing if they
/// set no limit. This and `physical_cores` read /proc and /sys below `root`, which tests set.
std::optional<int> cpu_quota(const std::string& root = "");

/// The number of physical cores behind those logical CPUs. Two threads on one core share its vector
/// units, so the second gains a kernel little. A CPU that /sys does not describe counts as a core.
int physical_cores(std::span<const int> cpus, const std::string& root = "");

}  // namespace skerry
