#include "backends/gpu/self_test/self_test.h"

#include <gmock/gmock.h>

#include "backends/gpu/driver/wrapped_driver.h"

namespace skerry::gpu {
namespace {

using testing::ContainsRegex;

TEST(GpuSelfTest, EveryFamilyRunsOnTheGpuWithRoomToSpare) {
  for (const KernelFamily& family : kernel_families()) {
    SCOPED_TRACE(family.name);
    TwinCase c;
    c.agrees(family.outputs(c), 110);
  }
}

TEST(GpuSelfTest, EveryFamilyNoticesWrongResults) {
  Device faulty(std::make_unique<WrappedDriver>(test_device().info(), "kernel()"));
  for (const KernelFamily& family : kernel_families())
    EXPECT_NE(wrong_results(faulty, family, Precision::f32), "") << family.name;
}

TEST(GpuSelfTest, NamesTheFamilyThatFailsAndKeepsNoVerdict) {
  Device faulty(std::make_unique<WrappedDriver>(test_device().info(), "// From attention"));
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(
        self_test(faulty, Precision::f32),
        ContainsRegex("^it fails the self-test, with wrong results for attention "
                      "\\(-?0.0 dB where 90 are due; element [0-9]+ of .* is .*, not [-.0-9]+\\); "
                      "update its driver"));
  }
}

TEST(GpuSelfTest, TestsTheMatrixUnitsApart) {
  if (!test_device().info().fp16_tile) GTEST_SKIP() << "the device has no matrix units";
  EXPECT_EQ(self_test(test_device(), Precision::fp16), "");
  Device faulty(std::make_unique<WrappedDriver>(test_device().info(), "// From unit_product"));
  EXPECT_EQ(self_test(faulty, Precision::f32), "");
  EXPECT_THAT(self_test(faulty, Precision::fp16),
              ContainsRegex("^its matrix units fail.* products .*precision f32"));
}

TEST(GpuSelfTest, APassIsKeptUntilTheDriverChanges) {
  const ScopedCache cache;
  const auto runs_kernels = [](const std::string& version) {
    DeviceInfo info = test_device().info();
    info.identity += version;
    Device device(std::make_unique<WrappedDriver>(info));
    EXPECT_EQ(self_test(device, Precision::f32), "");
    return device.submissions > 0;
  };
  EXPECT_TRUE(runs_kernels("1"));
  EXPECT_FALSE(runs_kernels("1"));
  EXPECT_TRUE(runs_kernels("2"));
}

}  // namespace
}  // namespace skerry::gpu
