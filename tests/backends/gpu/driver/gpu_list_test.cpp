#include "backends/gpu/gpu_list.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/gpu/driver/failures.h"
#include "backends/gpu/driver/wrapped_driver.h"

namespace skerry::gpu {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::ThrowsMessage;
using enum DeviceInfo::Kind;

/// The device under test, which poses as another.
Candidate posing(Api api, const std::string& name, DeviceInfo::Kind kind,
                 const std::string& nvidia_uuid = "", const std::string& spoiled = "") {
  DeviceInfo info = test_device().info();
  info.name = name;
  info.kind = kind;
  Candidate candidate = {info, "", [=] { return std::make_unique<WrappedDriver>(info, spoiled); },
                         nvidia_uuid};
  candidate.info.api = api;
  return candidate;
}

GpuList machine(const std::vector<Candidate>& cuda, const std::vector<Candidate>& vulkan) {
  return GpuList({{Api::cuda, [=] { return cuda; }}, {Api::vulkan, [=] { return vulkan; }}});
}

std::string chosen(GpuList& gpus, std::string_view choice) {
  const auto backend = gpus.open(choice, Precision::f32);
  return backend ? skerry::status_of(*backend).device : "the CPU";
}

const Candidate no_cuda = {{Api::cuda}, "it is missing"};

TEST(GpuChoice, PrefersADiscreteGpuAndThenTheFirstDriver) {
  GpuList gpus =
      machine({posing(Api::cuda, "a", integrated)},
              {posing(Api::vulkan, "b", discrete), posing(Api::vulkan, "c", integrated)});
  EXPECT_EQ(chosen(gpus, "gpu"), "b");
  EXPECT_EQ(chosen(gpus, "auto"), "b");
  EXPECT_EQ(chosen(gpus, "cuda"), "a");
  EXPECT_EQ(chosen(gpus, "cpu"), "the CPU");
  std::string order;
  for (const BackendStatus& status : gpus.list()) order += status.device;
  EXPECT_EQ(order, "bac");
  EXPECT_THAT([&] { chosen(gpus, "metal"); }, ThrowsMessage<Error>(HasSubstr("not 'metal'")));
}

TEST(GpuChoice, LoadsNoDriverThatItDoesNotNeed) {
  int loads = 0;
  GpuList gpus({{Api::cuda, [] { return std::vector{posing(Api::cuda, "a", discrete)}; }},
                {Api::vulkan, [&] {
                   return std::vector{posing(Api::vulkan, std::to_string(++loads), discrete)};
                 }}});
  EXPECT_EQ(chosen(gpus, "gpu"), "a");
  EXPECT_EQ(loads, 0);
  EXPECT_EQ(chosen(gpus, "vulkan"), "1");
  EXPECT_EQ(chosen(gpus, "vulkan"), "1");
}

TEST(GpuChoice, OnlyVulkanTakesASoftwareDriver) {
  GpuList gpus = machine({no_cuda}, {posing(Api::vulkan, "a", software)});
  EXPECT_EQ(chosen(gpus, "vulkan"), "a");
  EXPECT_EQ(chosen(gpus, "auto"), "the CPU");
  EXPECT_THAT([&] { chosen(gpus, "gpu"); },
              ThrowsMessage<Error>(
                  ContainsRegex("no usable GPU.*cuda: it is missing.*vulkan, a: it is software")));
}

TEST(GpuChoice, PassesOverADeviceThatFailsTheSelfTest) {
  GpuList gpus = machine({posing(Api::cuda, "a", discrete, "", "kernel()")},
                         {posing(Api::vulkan, "b", integrated)});
  EXPECT_EQ(chosen(gpus, "gpu"), "b");
  EXPECT_THAT([&] { chosen(gpus, "cuda"); },
              ThrowsMessage<Error>(HasSubstr("cuda, a: it fails the self-test")));
  EXPECT_FALSE(gpus.list()[0].usable);
}

TEST(GpuChoice, TriesADeviceAgainWhoseMemoryWasFull) {
  Candidate busy = posing(Api::cuda, "a", discrete);
  busy.open = [real = busy, attempts = 0]() mutable {
    if (++attempts == 1) fail_for_memory(real.info);
    return real.open();
  };
  GpuList gpus = machine({busy}, {{{Api::vulkan}, "it is missing"}});
  EXPECT_THAT([&] { chosen(gpus, "gpu"); }, ThrowsMessage<Error>(HasSubstr("a is out of memory")));
  EXPECT_EQ(chosen(gpus, "gpu"), "a");
}

TEST(GpuChoice, VulkanLeavesAloneWhatCudaVisibleDevicesHides) {
  const auto taken = [](const char* visible, const Candidate& cuda) {
    const ScopedVariable variable("CUDA_VISIBLE_DEVICES", visible);
    GpuList gpus = machine({cuda}, {posing(Api::vulkan, "first", discrete, "uuid 0"),
                                    posing(Api::vulkan, "second", discrete, "uuid 1"),
                                    posing(Api::vulkan, "Intel's", integrated)});
    return chosen(gpus, "vulkan");
  };
  EXPECT_EQ(taken(nullptr, no_cuda), "first");
  EXPECT_EQ(taken("1", posing(Api::cuda, "second", discrete, "uuid 1")), "second");
  EXPECT_EQ(taken("", no_cuda), "Intel's");
}

TEST(GpuChoice, AForkedChildGetsAnErrorAndTheParentGoesOn) {
  TwinCase c;
  const Var y = c.input({5}) + 1;
  std::optional<Engine> engine(std::in_place, c.model({y}),
                               EngineOptions{.threads = 1, .device = test_backend()});
  engine->run(c.inputs());
  GpuList gpus = machine({no_cuda}, {posing(Api::vulkan, "a", discrete)});

  const pid_t child = fork();
  if (child == 0) {
    const auto is_refused = testing::Matches(ThrowsMessage<Error>(HasSubstr("'spawn'")));
    const bool is_right = is_refused([&] { engine->run(c.inputs()); }) &&
                          is_refused([&] { chosen(gpus, "gpu"); }) &&
                          chosen(gpus, "auto") == "the CPU" && !gpus.list()[1].usable;
    engine.reset();
    _exit(is_right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(agree(engine->run(c.inputs())[0], c.reference({y})[0], 140));
}

}  // namespace
}  // namespace skerry::gpu
