#pragma once

#include <mutex>
#include <unordered_map>

#include "backends/gpu/driver/driver.h"

namespace skerry::gpu {

/// A device's compiled kernels. They stay loaded, and their binaries stay on disk for the next
/// process. Several threads may use it at once.
class ProgramCache {
 public:
  explicit ProgramCache(Driver& driver) : driver_(driver) {}

  /// The program for each source. Those that are new are compiled on all cores.
  std::vector<const Program*> get(std::span<const std::string> sources);

 private:
  std::unique_ptr<Program> build(const std::string& source) const;

  Driver& driver_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::unique_ptr<Program>> programs_;  // By their source
};

}  // namespace skerry::gpu
