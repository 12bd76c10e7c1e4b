// What every driver must do, tested with kernels of a few lines.

#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "backends/gpu/twin_case.h"
#include "core/base/text.h"
#include "core/platform/process/process.h"

namespace skerry::gpu {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// Memory of the host, as a kernel's operand.
template <class T>
struct Shared {
  Shared(Index size, DType dtype)
      : staging(test_device().host_memory.allocate(size * Index{sizeof(T)})),
        values(reinterpret_cast<T*>(staging.bytes), size),
        operand{
            .place = Operand::Place::table, .dtype = dtype, .size = size, .table = staging.memory} {
    std::ranges::fill(values, T{});
  }

  Staging staging;
  std::span<T> values;
  Operand operand;
};

struct Recorded {
  explicit Recorded(Launches launches) {
    for (Launch& launch : launches) kernels.push_back(test_device().kernel({std::move(launch)}));
    std::vector<Call> calls;
    calls.reserve(kernels.size());
    for (const Kernel& kernel : kernels)
      calls.push_back({kernel, {*backend, nullptr, {}, {}, {}}, nullptr});
    recording = backend->record(calls);
  }

  std::shared_ptr<const Backend> backend = test_backend();
  std::vector<Kernel> kernels;
  std::unique_ptr<Recording> recording;
};

/// A launch that does `statement` for each `i` below `count`.
Launch for_each(Index count, std::string_view statement, int threads = 256) {
  Launch launch("", threads);
  launch.items(count).code(format(
      "inline void kernel() {{\n  int i = global_id();\n  if (i >= ITEMS) return;\n  {};\n}}",
      statement));
  return launch;
}

TEST(GpuDriver, RunsEachDispatchAfterThoseThatItReads) {
  constexpr Index count = 5000;
  const Shared<int> a(count, DType::i32), b(count, DType::i32), c(count, DType::i32);
  std::iota(a.values.begin(), a.values.end(), 0);
  const auto reversed = [&](const Shared<int>& x, const Shared<int>& y) {
    return for_each(count, "store_y(i, load_x(ITEMS - 1 - i) + 1)")
        .read("x", x.operand)
        .write("y", y.operand);
  };
  // The first two run side by side.
  const Recorded recorded({reversed(a, b), reversed(a, c), reversed(c, a), reversed(b, c)});
  for (int run = 1; run <= 4; ++run) {
    if (run == 3) {
      const std::vector<double> seconds = recorded.recording->time();
      EXPECT_THAT(seconds, testing::AllOf(testing::SizeIs(4), testing::Each(testing::Ge(0))));
      EXPECT_GT(std::reduce(seconds.begin(), seconds.end()), 0);
    } else {
      recorded.recording->replay();
    }
    std::vector<int> expected(count);
    std::iota(expected.begin(), expected.end(), 2 * run);
    EXPECT_TRUE(std::ranges::equal(a.values, expected));
    EXPECT_TRUE(std::ranges::equal(a.values, c.values));
  }
}

TEST(GpuDriver, ReachesEachOfMoreBlocksThanOneAxisHolds) {
  constexpr Index count = 65537 * 2;
  const Shared<int> y(count, DType::i32);
  Recorded({for_each(count, "store_y(i, load_y(i) + i)", 2).update("y", y.operand)})
      .recording->replay();
  for (int i = 0; i < count; ++i) ASSERT_EQ(y.values[i], i);
}

TEST(GpuDriver, ShufflesWithinTheSubgroupThatItNames) {
  const Shared<int> y(512, DType::i32);
  const char* statement = "store_y(i, shuffle_xor(i, SUBGROUP - 1))";
  Recorded({for_each(512, statement).write("y", y.operand)}).recording->replay();
  for (int i = 0; i < 512; ++i) ASSERT_EQ(y.values[i], i ^ (test_device().info().subgroup - 1));
}

TEST(GpuDriver, HasTheSubgroupThatLavapipeWasToldToHave) {
  const std::optional<Index> bits = parse_whole(environment("LP_NATIVE_VECTOR_WIDTH"));
  if (!bits || test_device().info().kind != DeviceInfo::Kind::software) GTEST_SKIP();
  EXPECT_EQ(test_device().info().subgroup, *bits / 32);
}

TEST(GpuDriver, ReadsAndWritesNarrowAndWideIntegers) {
  const Shared<std::int8_t> a(3, DType::i8);
  const Shared<std::int16_t> b(3, DType::i16);
  const Shared<std::int64_t> c(3, DType::i64);
  a.values[1] = -100;
  const char* statement =
      "store_b(i, load_a(i) * 300); store_c(i, int64_t(load_a(i)) << 40); store_a(i, i - 1)";
  Recorded(
      {for_each(3, statement).update("a", a.operand).write("b", b.operand).write("c", c.operand)})
      .recording->replay();
  EXPECT_THAT(std::vector(a.values.begin(), a.values.end()), testing::ElementsAre(-1, 0, 1));
  EXPECT_EQ(b.values[1], -30000);
  EXPECT_EQ(c.values[1], -(std::int64_t{100} << 40));
}

TEST(GpuDriver, ReportsAFaultAndThenRunsAgain) {
  const Shared<int> x(4, DType::i32);
  const Recorded recorded({for_each(4, "if (load_x(i) < 0) report_fault(int64_t(load_x(i)))")
                               .read("x", x.operand)
                               .on_fault([](Index value) { fail("it met {}", value); })});
  x.values[2] = -7;
  EXPECT_THAT([&] { recorded.recording->replay(); }, ThrowsMessage<Error>(HasSubstr("it met -7")));
  x.values[2] = 7;
  EXPECT_NO_THROW(recorded.recording->replay());
}

TEST(GpuDriver, ServesSeveralThreadsAtOnce) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([] {
      const Shared<int> y(100, DType::i32);
      for (int round = 0; round < 10; ++round) {
        const Recorded recorded(
            {for_each(100, "store_y(i, load_y(i) + i)").update("y", y.operand)});
        for (int run = 0; run < 3; ++run) recorded.recording->replay();
      }
      for (int i = 0; i < 100; ++i) EXPECT_EQ(y.values[i], 30 * i);
    });
  }
}

TEST(GpuDriver, SaysWhatItsCompilerRefuses) {
  EXPECT_THAT([] { test_device().driver->compile("int wrong = unknown_name;\n"); },
              ThrowsMessage<Error>(HasSubstr("int wrong = unknown_name;")));
}

TEST(GpuDriver, SaysThatItsMemoryIsFullAndGoesOn) {
  Device& device = test_device();
  EXPECT_THAT([&] { device.memory.allocate(Index{1} << 42); },
              ThrowsMessage<Error>(testing::ContainsRegex("out of memory.*smaller batch")));
  EXPECT_NO_THROW(device.memory.allocate(2 << 20));
}

// These break a rule on purpose. ctest runs them to see that the validation layers then speak up.

TEST(GpuValidation, DISABLED_TooManyBlocks) {
  Driver& driver = *test_device().driver;
  const auto program = driver.load(driver.compile("void main() {}\n"));
  driver.record({{program.get(), 1, 65536, 1, {0}}});
}

TEST(GpuValidation, DISABLED_AStoreBeyondItsBuffer) {
  Driver& driver = *test_device().driver;
  // The buffer has 260 bytes, with its room for alignment. The layers hold the store back.
  const auto memory = driver.allocate(4, Memory::Place::device);
  const auto program = driver.load(driver.compile(R"(
#extension GL_EXT_buffer_reference : require
layout(buffer_reference) buffer Words { int at[]; };
layout(push_constant) uniform Arguments { Words words; };
void main() { words.at[65] = 1; }
)"));
  driver.record({{program.get(), 1, 1, 1, {memory->address}}})->run();
}

}  // namespace
}  // namespace skerry::gpu
