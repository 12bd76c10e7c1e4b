#include "backends/gpu/twin_case.h"

#include "backends/gpu/compile_only.h"
#include "core/platform/process/process.h"

namespace skerry::gpu {
namespace {

std::unique_ptr<Driver> open_test_driver() {
  const std::string name = environment("SKERRY_TEST_BACKEND");
  if (name.starts_with("sm_")) return make_compile_only_driver(name);
  const Candidate best = (name == "cuda" ? cuda_candidates() : vulkan_candidates())[0];
  require(best.objection.empty(), "{}", best.objection);
  return best.open();
}

}  // namespace

Device& test_device() {
  static Device* const device = [] {
    auto* opened = new Device(open_test_driver());
    opened->checks_bounds = environment("SKERRY_TEST_BOUNDS") != "0";
    return opened;
  }();
  return *device;
}

std::shared_ptr<const Backend> test_backend(Precision precision) {
  return std::make_shared<GpuBackend>(test_device(), precision);
}

Strings TwinCase::agrees(const Vars& outputs, double decibels, Precision precision) {
  const Tensors expected = reference(outputs);
  const Engine engine(model(outputs),
                      {.threads = 1, .optimize = optimizes, .device = test_backend(precision)});
  const Tensors actual = engine.run(inputs());
  const Tensors again = engine.run(inputs());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    EXPECT_TRUE(agree(actual[i], expected[i], decibels)) << "output " << i;
    EXPECT_TRUE(same_bits(actual[i], again[i])) << "a replay changes output " << i;
  }
  Strings kernels;
  for (const StepProfile& step : engine.profile(inputs()).steps) {
    if (step.op == "Upload" || step.op == "Download" || step.op == "Copy") continue;
    EXPECT_NE(step.device, "") << step.op << " falls back to the CPU: " << step.fallback;
    kernels.push_back(step.kernel);
  }
  return kernels;
}

testing::AssertionResult agree(const Tensor& actual, const Tensor& expected, double decibels) {
  const std::string how = disagreement(actual, expected, decibels);
  return how.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << how;
}

}  // namespace skerry::gpu
