
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <vector>
#include "core/platform/cpu.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

/// The cores under `cpus`, on a mock machine with that list of siblings for each CPU.
int cores_of(const std::vector<int>& cpus, const std::vector<std::string>& siblings) {
  const fs::path root = fs::path(testing::TempDir()) / ("skerry-cores-" + std::to_string(getpid()));
  for (std::size_t cpu = 0; cpu < siblings.size(); ++cpu) {
    const fs::path folder =
        root / ("sys/devices/system/cpu/cpu" + std::to_string(cpu)) / "topology";
    fs::create_directories(folder);
    std::ofstream(folder / "thread_siblings_list") << siblings[cpu] << '\n';
  }
  const int cores = physical_cores(cpus, root.string());
  fs::remove_all(root);
  return cores;
}

TEST(PhysicalCores, CountsTheThreadsOfACoreOnce) {
  EXPECT_EQ(cores_of({0, 1, 2, 3}, {"0,2", "1,3", "0,2", "1,3"}), 2);
  EXPECT_EQ(cores_of({0, 1, 2, 3}, {"0-1", "0-1", "2", "3"}), 3);
}

TEST(PhysicalCores, FollowsTheMask) {
  EXPECT_EQ(cores_of({0, 2}, {"0,2", "1,3", "0,2", "1,3"}), 1);
  EXPECT_EQ(cores_of({2, 3}, {"0,2", "1,3", "0,2", "1,3"}), 2);
}

TEST(PhysicalCores, TakesACpuThatIsNotDescribedForACore) { EXPECT_EQ(cores_of({0, 1, 2}, {}), 3); }

}  // namespace
}  // namespace skerry
