#pragma once

#include <span>
#include <string>

namespace skerry {

/// The physical cores that those logical CPUs lie on. Two threads of one core share its vector
/// units, so a second one gains a kernel little. Reads `/sys` under `root`; a CPU that is not
/// described there counts as a core.
int physical_cores(std::span<const int> cpus, const std::string& root = "");

}  // namespace skerry
