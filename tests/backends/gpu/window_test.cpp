#include "backends/gpu/move_cases.h"
#include "core/ops/lowered/conv.h"

namespace skerry::gpu {
namespace {

/// A channels-first image, and a window over it.
struct RandomWindow {
  RandomWindow(TwinCase& c, Index channels, Index axes, Index most_taps = 4)
      : image{c.between(1, 3), channels} {
    Ints strides;
    Ints dilations;
    Ints pads(2 * axes);
    for (Index axis = 0; axis < axes; ++axis) {
      kernel.push_back(c.between(1, most_taps));
      strides.push_back(c.between(1, 3));
      dilations.push_back(c.between(0, 2) == 0 ? 2 : 1);
      image.push_back((kernel.back() - 1) * dilations.back() + c.between(1, 18 / axes));
      for (const Index at : {axis, axes + axis}) pads[at] = c.between(0, kernel.back() - 1);
    }
    attributes = {
        {"kernel_shape", kernel}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}};
  }

  Shape weights(Index first, Index second) const {
    Shape shape = kernel;
    shape.insert(shape.begin(), {first, second});
    return shape;
  }

  Shape image;
  Ints kernel;
  Attributes attributes;
};

TEST(GpuPool, AgreesOnRandomWindows) {
  for (unsigned seed = 0; seed < 18; ++seed) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    RandomWindow w(c, seed % 2 == 0 ? 8 : 3, seed < 15 ? 1 + (seed % 5 > 0) : 3);
    w.attributes.set({"ceil_mode", c.between(0, 1)});
    if (seed % 3 == 2) w.attributes.set({"count_include_pad", 1});
    const Var x = seed % 4 == 1 ? c.input(w.image, {0, 2}) : spoiled_input(c, w.image);
    c.agrees({call(seed % 3 == 0 ? Op::MaxPool : Op::AveragePool, {x}, w.attributes)}, 120);
  }
}

TEST(GpuPool, TakesLargeWindowsBytesAndEmptyBatches) {
  TwinCase c;
  const Attributes wide = {{"kernel_shape", Ints{13, 13}}, {"pads", Ints{6, 6, 6, 6}}};
  const Attributes small = {{"kernel_shape", Ints{3, 2}}, {"pads", Ints{1, 1, 1, 0}}};
  const Var x = c.input({1, 8, 13, 13});
  c.agrees({concat({call(Op::MaxPool, {x}, wide), call(Op::MaxPool, {x}, small)}, 1),
            call(Op::AveragePool, {c.input({1, 4, 50})}, {{"kernel_shape", Ints{20}}}),
            call(Op::MaxPool, {whole_numbers(c, {2, 8, 5, 5}, DType::u8, 0, 255)}, small),
            call(Op::MaxPool, {whole_numbers(c, {2, 3, 5, 5}, DType::i8, -128, -3)}, small),
            call(Op::MaxPool, {c.input({0, 4, 5, 5}, {0})}, small)},
           120);
}

TEST(GpuPool, FindsTheFirstMaximum) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    TwinCase c(seed);
    RandomWindow w(c, 3, 1 + seed % 3);
    w.attributes.set({"storage_order", static_cast<Index>(seed / 3)});
    const Var x =
        seed % 2 == 0 ? spoiled_input(c, w.image) : whole_numbers(c, w.image, DType::u8, 0, 3);
    c.agrees(c.builder.add(Op::MaxPool, {x}, w.attributes, 2), exactly);
  }
}

TEST(GpuDepthwise, AgreesOnRandomLayers) {
  for (unsigned seed = 0; seed < 14; ++seed) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    const Index channels = seed % 2 == 0 ? 4 * c.between(1, 3) : c.between(2, 7);
    const Index filters = channels * (seed % 4 < 2 ? 1 : c.between(2, 4));
    RandomWindow w(c, channels, seed % 5 == 4 ? 1 : 2, seed % 3 == 0 ? 11 : 4);
    w.attributes.set({"group", channels});
    const Var x = seed % 3 == 1 ? c.input(w.image, {0, 2}) : spoiled_input(c, w.image);
    const Var weights =
        seed % 4 == 3 ? c.input(w.weights(filters, 1)) : c.weights(w.weights(filters, 1));
    const Var y =
        call(Op::Conv, {x, weights, seed % 3 == 2 ? Var() : c.weights({filters})}, w.attributes);
    EXPECT_THAT(c.agrees({y}, 115), testing::Contains("depthwise"));
  }
}

// The batch grows until a thread of this device gets the largest tile.
TEST(GpuDepthwise, AgreesWithEveryTile) {
  const Index threads = 256 * Index{test_device().info().compute_units};
  for (const auto& [kernel, stride] : {std::pair{3, 1}, {3, 2}, {5, 1}}) {
    for (const Index outputs : {2, 4, 8}) {
      if (stride == 2 && outputs == 8) continue;
      SCOPED_TRACE(format("{} {} {}", kernel, stride, outputs));
      TwinCase c;
      const Index batch = divide_up(threads * outputs, 2 * 8 * 8) + 1;
      const Var x = c.input({batch, 8, 7 * stride, 7 * stride}, {0});
      const Var y =
          call(Op::Conv, {x, c.weights({8, 1, kernel, kernel}), c.weights({8})},
               {{"group", 8}, {"pads", Ints(4, kernel / 2)}, {"strides", Ints(2, stride)}});
      c.agrees({call(Op::Relu, {y})}, 115);
    }
  }
}

TEST(GpuDepthwise, TakesAPrologueAndAnEpilogue) {
  TwinCase c;
  const Attributes same = {{"group", 8}, {"pads", Ints(4, 1)}};
  const auto layer = [&](Var x) { return call(Op::Conv, {x, c.weights({8, 1, 3, 3})}, same); };
  const Var first = layer(c.input({2, 8, 6, 5}));
  const Var second = layer(call(Op::Sigmoid, {first}) * c.input({8, 1, 1}));
  const Var y = concat({call(Op::HardSwish, {second + first}), layer(first)}, 1);
  EXPECT_THAT(c.agrees({y, layer(c.input({0, 8, 6, 5}, {0}))}),
              testing::Contains("depthwise").Times(testing::Ge(3)));
}

TEST(GpuDepthwise, GivesTheFilterGradient) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    const Index channels = seed % 2 == 0 ? 4 * c.between(1, 12) : c.between(2, 11);
    RandomWindow w(c, channels, seed == 4 ? 1 : 2, seed % 3 == 1 ? 11 : 4);
    w.attributes.set({"group", channels});
    const auto geometry =
        ops::ConvGeometry::of(w.attributes, w.weights(channels * (seed % 4 < 2 ? 1 : 2), 1));
    Shape image = w.image;
    image[0] = seed == 9 ? 0 : seed % 3 == 0 ? 40 : image[0];
    std::rotate(image.begin() + 1, image.begin() + 2, image.end());
    const Vars inputs = {c.input(image, {0}),
                         c.input(to_shape(geometry.output(to_dims(image))), {0})};
    EXPECT_THAT(c.agrees({ops::emit(ops::FilterGradient{geometry}, inputs)}, 110),
                testing::Contains("depthwise gradient"));
  }
}

TEST(GpuOverlapAdd, EndsTransposedConvolutions) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    const Index filters = seed % 2 == 0 ? 8 : 3;
    RandomWindow w(c, 4, seed % 4 == 3 ? 1 : seed % 6 == 2 ? 3 : 2, seed == 4 ? 12 : 4);
    if (seed % 3 == 0) w.attributes.set({"output_padding", Ints(w.kernel.size(), 1)});
    const Vars inputs = {c.input(w.image, seed % 3 == 1 ? Ints{0, 2} : Ints{}),
                         c.weights(w.weights(4, filters)),
                         seed % 4 < 2 ? c.weights({filters}) : Var()};
    EXPECT_THAT(c.agrees({call(Op::ConvTranspose, inputs, w.attributes)}, 115),
                testing::Contains("overlap-add"));
  }
}

TEST(GpuOverlapAdd, FoldsColumnsIntoAnImage) {
  TwinCase c;
  const Vars inputs = {c.input({2, 3 * 6, 4 * 5}), c.builder.ints({7, 7}), c.builder.ints({3, 2})};
  c.agrees({call(OpType("Col2Im"), inputs,
                 {{"strides", Ints{2, 1}}, {"dilations", Ints{1, 2}}, {"pads", Ints{1, 0, 1, 0}}})},
           120);
}

}  // namespace
}  // namespace skerry::gpu
