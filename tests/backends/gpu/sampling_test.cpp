#include "backends/gpu/move_cases.h"

namespace skerry::gpu {
namespace {

Var floats_of(TwinCase& c, const Floats& values) {
  return c.builder.constant(Tensor::of({std::ssize(values)}, values));
}

TEST(GpuResize, AgreesInEveryMode) {
  const char* const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"};
  unsigned seed = 0;
  for (const char* transform : {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                "align_corners", "asymmetric", "tf_crop_and_resize"}) {
    for (const std::string_view mode : {"nearest", "linear", "cubic"}) {
      SCOPED_TRACE(seed);
      TwinCase c(++seed);
      const bool blends = mode != "nearest";
      const Attributes attributes = {{"mode", mode},
                                     {"coordinate_transformation_mode", transform},
                                     {"nearest_mode", roundings[seed % 4]},
                                     {"antialias", blends && seed % 4 == 1 ? 1 : 0},
                                     {"exclude_outside", blends && seed % 5 == 0 ? 1 : 0},
                                     {"extrapolation_value", 7.0F},
                                     {"axes", seed % 2 == 0 ? Ints{1, 2} : Ints{2, 3}}};
      const Var x = whole_numbers(c, {2, 9, 10, 8}, blends ? DType::f32 : every_width[seed % 4], 0,
                                  100, seed % 7 == 0 ? Ints{0, 2} : Ints{});
      const Vars inputs = {x,
                           floats_of(c, {-0.2F, 0.1F, 0.9F, 1.3F}),
                           {},
                           c.builder.ints({c.between(2, 6), c.between(11, 25)})};
      c.agrees({call(Op::Resize, inputs, attributes)}, blends ? 120 : exactly);
    }
  }
}

TEST(GpuResize, UpsamplesBetweenLayers) {
  for (const char* mode : {"nearest", "linear"}) {
    TwinCase c;
    const auto layer = [&](Var x, Index channels = 4) {
      return call(Op::Conv, {x, c.weights({8, channels, 1, 1})});
    };
    const Var large =
        call(Op::Resize, {layer(c.input({2, 4, 5, 6})), {}, floats_of(c, {1, 1, 2, 3})},
             {{"mode", mode}});
    c.agrees({layer(concat({large, layer(c.input({2, 4, 10, 18}))}, 1), 16)});
  }
}

TEST(GpuResize, BlendsThreeAxesAndSpreadsNan) {
  TwinCase c;
  c.agrees({call(Op::Resize,
                 {spoiled_input(c, {1, 2, 5, 6, 7}), {}, floats_of(c, {1, 1, 1.5F, 2, 0.6F})},
                 {{"mode", "linear"}})},
           120);
}

TEST(GpuSampling, SamplesAGridInEveryMode) {
  unsigned seed = 0;
  for (const char* padding : {"zeros", "border", "reflection"}) {
    for (const char* mode : {"nearest", "linear", "cubic"}) {
      for (const int aligned : {0, 1}) {
        SCOPED_TRACE(seed);
        TwinCase c(++seed);
        Shape image = {2, seed % 3 == 0 ? 3 : 4, 5, seed == 16 ? 1 : 8};
        Shape points = {2, 6, 7, 2};
        if (seed % 5 == 0) {
          image.push_back(3);
          points.push_back(3);
        }
        // Some points lie just between two pixels, and one is far away.
        Tensor grid = c.sample(points, DType::f32, -2.5, 2.5);
        for (int i = 0; i < 24; ++i) grid.values<float>()[i] = static_cast<float>(i - 12) / 8;
        grid.values<float>()[30] = -3e12F;
        c.agrees({call(Op::GridSample, {c.input(image), c.input(grid)},
                       {{"mode", mode}, {"padding_mode", padding}, {"align_corners", aligned}})},
                 110);
      }
    }
  }
}

TEST(GpuSampling, APointThatIsNotANumberIsAnError) {
  TwinCase c;
  const Var grid = c.input(Tensor::of({1, 1, 1, 2}, Floats{0, NAN}));
  expect_fault(c, call(Op::GridSample, {c.input({1, 2, 3, 3}), grid}),
               "cannot sample at the coordinate");
}

TEST(GpuSampling, MakesAffineGrids) {
  TwinCase c;
  c.agrees({call(OpType("AffineGrid"), {c.input({2, 2, 3}), c.builder.ints({2, 1, 5, 6})}),
            call(OpType("AffineGrid"), {c.input({2, 3, 4}), c.builder.ints({2, 1, 1, 4, 3})},
                 {{"align_corners", 1}})},
           120);
}

TEST(GpuSampling, AlignsRegions) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    Tensor regions = c.sample({12, 4}, DType::f32, -6, 30);
    std::ranges::copy(Floats{2, 2, 14, 18}, regions.values<float>().begin());
    const Vars inputs = {c.input({2, seed % 2 == 0 ? 8 : 3, 11, 13}), c.input(regions, {0}),
                         whole_numbers(c, {12}, DType::i64, 0, 1, {0})};
    c.agrees({call(Op::RoiAlign, inputs,
                   {{"mode", seed < 4 ? "avg" : "max"},
                    {"coordinate_transformation_mode",
                     seed % 3 == 0 ? "output_half_pixel" : "half_pixel"},
                    {"output_height", 4},
                    {"output_width", 3},
                    {"sampling_ratio", seed % 4 < 2 ? 0 : 2},
                    {"spatial_scale", 0.5F}})},
             115);
  }
}

TEST(GpuSampling, ABadRegionIsAnError) {
  TwinCase c;
  const Var x = c.input({2, 3, 4, 4});
  expect_fault(c, call(Op::RoiAlign, {x, c.input({1, 4}), listed_input(c, {1}, {2})}),
               "the image 2 is out of range for a batch of 2");
  const Var huge = c.input(Tensor::of({1, 4}, Floats{0, 0, 1, 100000}));
  expect_fault(c, call(Op::RoiAlign, {x, huge, listed_input(c, {1}, {0})}),
               "a region spans 100000 pixels");
}

TEST(GpuSpectra, TransformsSignals) {
  TwinCase c;
  const auto number = [&](double value) { return c.builder.scalar(value, DType::i64); };
  const Var complex = c.input({2, 17, 3, 2}, {0});
  const Var real = c.input({2, 1000, 1}, {1});
  c.agrees({call(Op::DFT, {complex, {}, number(1)}),
            call(Op::DFT, {complex, number(20), number(1)}, {{"inverse", 1}}),
            call(Op::DFT, {complex, {}, number(1)}, {{"inverse", 1}, {"onesided", 1}}),
            call(Op::DFT, {real, number(64)}, {{"onesided", 1}}),
            call(OpType("STFT"), {real, number(160), c.weights({400})}),
            call(OpType("STFT"), {c.input({1, 2100, 2}), number(40), {}, number(2048)},
                 {{"onesided", 0}})},
           110);
}

}  // namespace
}  // namespace skerry::gpu
