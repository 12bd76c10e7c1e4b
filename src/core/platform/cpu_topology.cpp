#include "core/platform/cpu_topology.h"

#include <fstream>
#include <set>

#include "core/base/error.h"

namespace skerry {

int physical_cores(std::span<const int> cpus, const std::string& root) {
  // A core goes by the first of its CPUs, with which a list such as "0-1" or "2,18" starts.
  std::set<int> cores;
  for (const int cpu : cpus) {
    std::ifstream siblings(
        format("{}/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", root, cpu));
    int first = 0;
    cores.insert(siblings >> first ? first : cpu);
  }
  return static_cast<int>(cores.size());
}

}  // namespace skerry
