#pragma once

// What limits the number of useful threads. Both functions read /proc and /sys below `root`, which
// tests set.

#include <optional>
#include <span>
#include <string>

namespace skerry {

/// The CPU time that this process's control groups allow, in cores and rounded up. Nothing if they
/// set no limit.
std::optional<int> cpu_quota(const std::string& root = "");

/// The number of physical cores behind those logical CPUs. Two threads on one core share its vector
/// units, so the second gains a kernel little. A CPU that /sys does not describe counts as a core.
int physical_cores(std::span<const int> cpus, const std::string& root = "");

}  // namespace skerry
