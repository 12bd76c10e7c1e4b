// What NVIDIA's samples leave out, against plain loops and values that follow from the rules.

#include <random>

#include "nvdla_sketch.h"

namespace skerry::nvdla {
namespace {

using Bytes = std::vector<std::int8_t>;
using Memory = Loadable::Memory;
using testing::ElementsAreArray;

struct RandomConv {
  std::mt19937 random;
  Index groups = pick(0, 1) == 0 ? 1 : pick(2, 20);
  Index depth = groups == 1 ? pick(1, 40) : pick(1, 4);
  Index kernels = groups * (pick(0, 1) == 0 ? depth : pick(1, groups == 1 ? 40 : 3));
  bool plain_3x3 = pick(0, 2) == 0;
  WeightLayout filter = {kernels, groups* depth, plain_3x3 ? 3 : pick(1, 4),
                         plain_3x3 ? 3 : pick(1, 4)};
  FeatureLayout in = {filter.channels, pick(7, 10), pick(7, 10)};
  FeatureLayout out;
  ConvOp op;
  Bytes x, w;

  explicit RandomConv(int seed) : random(seed) {
    const auto axis = [&](Index size, Index kernel, auto& stride, auto& dilation, auto& before,
                          auto& after) {
      stride = plain_3x3 ? 1 : pick(1, 3);
      dilation = plain_3x3 ? 1 : pick(1, 2);
      const Index reach = (kernel - 1) * dilation + 1;
      before = pick(0, reach - 1);
      after = pick(0, reach - 1);
      return (before + size + after - reach) / stride + 1;
    };
    out = {kernels,
           axis(in.height, filter.height, op.stride_y, op.dilation_y, op.pad_top, op.pad_bottom),
           axis(in.width, filter.width, op.stride_x, op.dilation_x, op.pad_left, op.pad_right)};
    op.pad_value = pick(-128, 127);
    op.entries_per_slice = entries_per_slice(in.width, in.channels);
    op.release = in.height;
    op.data_banks = op.weight_banks = 16;
    for (Index i = 0; i < in.elements(); ++i) x.push_back(pick(-128, 127));
    const Index block = filter.kernel_bytes() / groups;
    for (Index k = 0; k < kernels; ++k) {
      for (Index i = 0; i < filter.kernel_bytes(); ++i)
        w.push_back(i / block == k / (kernels / groups) ? pick(-128, 127) : 0);
    }
    // One stray weight must undo the groups.
    if (seed % 5 == 0) w[pick(0, std::ssize(w) - 1)] = 127;
  }

  Index pick(Index least, Index most) { return least + random() % (most - least + 1); }

  Index sum(Index k, Index row, Index column) const {
    Index total = 0;
    const std::int8_t* weight = &w[k * filter.kernel_bytes()];
    for (Index c = 0; c < in.channels; ++c) {
      for (Index tap = 0; tap < filter.height * filter.width; ++tap) {
        const Index r = row * op.stride_y - op.pad_top + tap / filter.width * op.dilation_y;
        const Index s = column * op.stride_x - op.pad_left + tap % filter.width * op.dilation_x;
        const bool inside = r >= 0 && r < in.height && s >= 0 && s < in.width;
        total += *weight++ * (inside ? x[(c * in.height + r) * in.width + s] : op.pad_value);
      }
    }
    return total;
  }
};

TEST(NvdlaArithmetic, ConvolutionsEqualAPlainLoopWithAndWithoutGroups) {
  ThreadPool pool(2);
  for (int seed = 0; seed < 120; ++seed) {
    const RandomConv c(seed);
    Sketch sketch;
    sketch.add_conv(c.op,
                    {.weights = sketch.constant({c.in.channels, c.filter.height, c.filter.width},
                                                pack_weights(c.filter, c.w)),
                     .src = sketch.port(Memory::input, c.in),
                     .dst = Sketch::streamed(c.out)});
    // X1 subtracts all but the low 7 bits of the expected sum, so no error is rounded away.
    Bytes expected;
    std::vector<std::int16_t> high(c.out.extent());
    for (Index i = 0; i < c.out.elements(); ++i) {
      const Index k = i / (c.out.height * c.out.width);
      const Index row = i / c.out.width % c.out.height;
      const Index sum = c.sum(k, row, i % c.out.width);
      high[c.out.offset(k, row, i % c.out.width)] = static_cast<std::int16_t>(-(sum >> 7));
      expected.push_back(static_cast<std::int8_t>(sum & 127));
    }
    const SdpOp sdp = {.x1 = {.enable = 1,
                              .type = SdpUnit::Type::alu,
                              .mode = SdpUnit::Mode::per_element,
                              .shift = 7,
                              .precision = DlaPrecision::int16}};
    sketch.add(
        DlaEngine::sdp, sdp,
        SdpSurface{.src = Sketch::streamed(c.out),
                   .x1 = sketch.constant({c.kernels, c.out.height, 2 * c.out.width},
                                         std::string(as_text(std::as_bytes(std::span(high))))),
                   .dst = sketch.port(Memory::output, c.out)});
    const auto y = Simulator(sketch.bytes()).run({{Tensor::of({c.in.elements()}, c.x)}}, pool);
    ASSERT_THAT(y.at(0).values<std::int8_t>(), ElementsAreArray(expected)) << "seed " << seed;
  }
}

TEST(NvdlaArithmetic, BindsSeveralInputsAndOutputsAndWorksInPlace) {
  const FeatureLayout line = {1, 1, 4};
  Sketch sketch;
  const Cube a = sketch.port(Memory::input, line);
  const Cube b = sketch.port(Memory::input, line);
  const Cube halved = sketch.port(Memory::output, line);
  const Cube least = sketch.port(Memory::output, line);
  SdpOp with_b = {
      .x2 = {.enable = 1, .type = SdpUnit::Type::alu, .mode = SdpUnit::Mode::per_element}};
  sketch.add(DlaEngine::sdp, with_b, SdpSurface{.src = a, .x2 = b, .dst = halved});
  sketch.add(DlaEngine::sdp, SdpOp{.out_converter = {.truncate = 1}},
             SdpSurface{.src = halved, .dst = halved});
  with_b.x2.alu = SdpUnit::Alu::min;
  sketch.add(DlaEngine::sdp, with_b, SdpSurface{.src = a, .x2 = b, .dst = least});
  ThreadPool pool(1);
  const auto y =
      Simulator(sketch.bytes())
          .run({{Tensor::of({4}, Bytes{100, -100, 1, -4}), Tensor::of({4}, Bytes{90, -90, 4, -1})}},
               pool);
  EXPECT_THAT(y.at(0).values<std::int8_t>(), ElementsAreArray({64, -64, 3, -3}));
  EXPECT_THAT(y.at(1).values<std::int8_t>(), ElementsAreArray({90, -100, 1, -4}));
}

using NvdlaCpuTask = WithSamples;

TEST_F(NvdlaCpuTask, PowerTruncatesAndSaturates) {
  Opened file = open_sample("lenet_esp");
  file.cpu_op() = {.type = CpuOp::Type::power,
                   .input_scale = 0.5F,
                   .output_scale = -4,
                   .power = 2,
                   .scale = 2,
                   .shift = 3};
  ThreadPool pool(1);
  std::vector<int> expected;
  const auto before_it = [&](int task, int op, const Tensor& written) {
    if (task != 0 || op != 9) return;
    for (const std::int8_t q : written.values<std::int8_t>())
      expected.push_back(std::max((3 + q) * (3 + q) / -4, -128));
  };
  const std::string y = Simulator(write(file))
                            .run_buffers({{sample("lenet_esp/seven.input.bin")}}, pool, before_it)
                            .at(0);
  EXPECT_THAT(Bytes(y.begin(), y.begin() + 10), ElementsAreArray(expected));
  EXPECT_THAT(expected,
              testing::Contains(-128).Times(testing::AllOf(testing::Gt(0), testing::Lt(8))));
}

}  // namespace
}  // namespace skerry::nvdla
