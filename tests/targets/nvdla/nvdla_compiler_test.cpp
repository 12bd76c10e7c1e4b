// What the commands cannot show of NVDLA's back end: its ports, its watcher and its memory.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "core/base/convert.h"
#include "targets/nvdla/accelerator.h"

namespace skerry::nvdla {
namespace {

using offload::Operand;
using offload::Subnet;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Index channels = 11, plane = 256;

Operand tensor(ValueId id, float scale, int zero) {
  return {id, format("t{}", id), {1, channels, 16, 16}, {DType::u8, {scale}, {zero}}};
}

Operand constant(const Floats& values) {
  return {100, "", {channels}, {DType::f32}, Tensor::of<float>({channels}, values)};
}

/// Every number, in each channel.
Tensor ramps() {
  Tensor x(DType::u8, {1, channels, 16, 16});
  for (Index i = 0; i < x.size(); ++i) x.values<std::uint8_t>()[i] = static_cast<std::uint8_t>(i);
  return x;
}

/// Each layer raises the zero point by one, and so adds one to each number.
Subnet chain(int length) {
  Subnet subnet = {.inputs = {tensor(0, 1, 0)}, .outputs = {tensor(length, 1, length)}};
  for (int i = 0; i < length; ++i) {
    subnet.layers.push_back(
        {format("l{}", i), Op::Identity, {}, {}, {tensor(i, 1, i)}, {tensor(i + 1, 1, i + 1)}});
  }
  return subnet;
}

Tensors run(const Subnet& subnet, const Subnet& compiled,
            const offload::LayerObserver& watcher = {}) {
  ThreadPool pool(1);
  return accelerator()
      .open(subnet, accelerator().compile(compiled).bytes)
      ->run(std::array{ramps()}, pool, watcher);
}

TEST(NvdlaCompiler, NormalizesChannelsWhoseGainsLieFarApart) {
  const Floats gains = {0, 1e-7F, -1e-3F, 0.02F, -0.3F, 1, 1.7F, -2.5F, 9, 40, 0.5F};
  const Floats terms = {1, -2, 3, 0.1F, 0, -1, 2, 4, -30, 7, 1e6F};
  const Operand x = tensor(0, 0.04F, 100), y = tensor(1, 0.05F, 140);
  const std::vector inputs = {x, constant(gains), constant(terms), constant(Floats(channels, 0.5F)),
                              constant(Floats(channels, 3))};
  const Subnet subnet = {
      {{"norm", Op::BatchNormalization, {{"epsilon", 1.0F}}, {}, inputs, {y}}}, {x}, {y}};
  const std::vector<double> numbers = to_doubles(run(subnet, subnet)[0]);
  for (Index i = 0; i < channels * plane; ++i) {
    const double input = 0.04 * static_cast<double>(i % plane - 100);
    const double real = (input - 0.5) / 2 * gains[i / plane] + terms[i / plane];
    ASSERT_NEAR(numbers[i], std::clamp(real / 0.05 + 140, 0.0, 255.0), 0.55) << i;
  }
}

TEST(NvdlaCompiler, ReusesScratchMemory) {
  EXPECT_EQ(accelerator().compile(chain(20)).scratch_bytes, 4 * 16 * plane);
}

TEST(NvdlaCompiler, ShowsAWatcherEachLayerThoughItsMemoryIsReused) {
  int seen = 0;
  run(chain(6), chain(6),
      [&](const std::string& layer, const Tensor& numbers, const QuantParams& quant) {
        EXPECT_EQ(layer, format("l{}", seen++));
        EXPECT_EQ(quant.zero_point(), seen);
        EXPECT_EQ(numbers.values<std::uint8_t>()[10 * plane + 77], 77 + seen);
      });
  EXPECT_EQ(seen, 6);
}

TEST(NvdlaCompiler, RunsTheLoadableAndNotTheSubnet) {
  EXPECT_EQ(run(chain(2), chain(5))[0].values<std::uint8_t>()[0], 5);
  EXPECT_THAT([] { run(chain(2), chain(5), [](auto&...) {}); },
              ThrowsMessage<Error>(HasSubstr("compile the model again")));
  Subnet other = chain(2);
  other.outputs[0].shape[1] = 3;
  EXPECT_THAT([&] { run(other, chain(2)); },
              ThrowsMessage<Error>(HasSubstr("other inputs or outputs")));
}

}  // namespace
}  // namespace skerry::nvdla
