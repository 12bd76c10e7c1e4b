#include "core/platform/cpu_limits.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/shape.h"
#include "core/base/text.h"
#include "core/platform/files/system_files.h"

namespace skerry {
namespace {

std::optional<int> quota_in(const std::string& folder) {
  // Version 2 of control groups has "QUOTA PERIOD" in one file, and version 1 a file for each.
  std::string text = system_text(folder + "/cpu.max");
  if (text.empty())
    text = system_text(folder + "/cpu.cfs_quota_us") + " " +
           system_text(folder + "/cpu.cfs_period_us");
  const auto words = split(text, " ");
  if (words.size() != 2) return std::nullopt;
  const Index quota = parse_whole(words[0]).value_or(0);
  const Index period = parse_whole(words[1]).value_or(0);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(divide_up(quota, period));
}

}  // namespace

std::optional<int> cpu_quota(const std::string& root) {
  std::optional<int> least;
  const std::string groups = system_text(root + "/proc/self/cgroup");
  // Lines read "0::/path" in version 2, and "3:cpu,cpuacct:/path" in version 1.
  for (const std::string_view line : split(groups, "\n")) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == line.npos) continue;
    const std::string_view controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && format(",{},", controllers).find(",cpu,") == line.npos) continue;
    // A limit on any ancestor applies too.
    for (std::string path(line.substr(second + 1));; path.resize(path.rfind('/'))) {
      if (const auto quota = quota_in(format("{}/sys/fs/cgroup/{}{}", root, controllers, path))) {
        least = std::min(*quota, least.value_or(*quota));
      }
      if (path.find('/') == path.npos) break;
    }
  }
  return least;
}

int physical_cores(std::span<const int> cpus, const std::string& root) {
  // A core is identified by the first CPU in its list, which looks like "0-1" or "2,18".
  std::set<Index> cores;
  for (const int cpu : cpus) {
    const std::string siblings = system_text(
        format("{}/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", root, cpu));
    cores.insert(parse_whole(siblings.substr(0, siblings.find_first_of(",-"))).value_or(cpu));
  }
  return static_cast<int>(cores.size());
}

}  // namespace skerry
