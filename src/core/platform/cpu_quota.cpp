#include "core/platform/cpu_quota.h"

#include <algorithm>
#include <fstream>

#include "core/base/shape.h"

namespace skerry {
namespace {

std::optional<int> quota_in(const std::string& folder) {
  Index quota = 0;
  Index period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(divide_up(quota, period));
}

}  // namespace

std::optional<int> cpu_quota(const std::string& root) {
  std::optional<int> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Lines read "0::/path" in version 2, and "3:cpu,cpuacct:/path" in version 1.
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == line.npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && format(",{},", controllers).find(",cpu,") == line.npos) continue;
    // A limit on any ancestor binds too.
    for (std::string path = line.substr(second + 1);; path.resize(path.rfind('/'))) {
      if (const auto quota = quota_in(format("{}/sys/fs/cgroup/{}{}", root, controllers, path))) {
        least = std::min(*quota, least.value_or(*quota));
      }
      if (path.find('/') == path.npos) break;
    }
  }
  return least;
}

}  // namespace skerry
