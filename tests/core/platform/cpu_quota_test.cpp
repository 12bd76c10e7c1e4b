
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include "core/platform/cpu.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

/// The quota of a process in those `groups`, on a mock machine with `files` in /sys/fs/cgroup.
std::optional<int> quota_with(const std::string& groups,
                              const std::map<std::string, std::string>& files) {
  const fs::path root = fs::path(testing::TempDir()) / ("skerry-quota-" + std::to_string(getpid()));
  const auto write = [](const fs::path& path, const std::string& text) {
    fs::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  };
  write(root / "proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
  const std::optional<int> quota = cpu_quota(root.string());
  fs::remove_all(root);
  return quota;
}

TEST(CpuQuota, RoundsUp) {
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "150000 100000"}}), 2);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "1000 100000"}}), 1);
}

TEST(CpuQuota, TakesTheLeastOfAllAncestors) {
  EXPECT_EQ(quota_with("0::/a/b/c", {{"a/cpu.max", "300000 100000"},
                                     {"a/b/cpu.max", "max 100000"},
                                     {"a/b/c/cpu.max", "800000 100000"},
                                     {"other/cpu.max", "100000 100000"}}),
            3);
}

TEST(CpuQuota, ReadsVersion1WhereAContainerSeesOnlyItsOwnGroup) {
  EXPECT_EQ(quota_with("4:cpuset:/docker/x\n3:cpu,cpuacct:/docker/x",
                       {{"cpu,cpuacct/cpu.cfs_quota_us", "400000"},
                        {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
                        {"cpuset/cpu.max", "100000 100000"}}),
            4);
}

TEST(CpuQuota, IsAbsentWithoutAReadableLimit) {
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "max 100000"}}), std::nullopt);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "100000 0"}}), std::nullopt);
  EXPECT_EQ(
      quota_with("1:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}),
      std::nullopt);
  EXPECT_EQ(quota_with("nonsense", {}), std::nullopt);
}

}  // namespace
}  // namespace skerry
