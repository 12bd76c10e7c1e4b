#include <gmock/gmock.h>

#include <cmath>

#include "backends/gpu/bind/product/tiling.h"
#include "backends/gpu/twin_case.h"
#include "core/ops/lowered/conv.h"

namespace skerry::gpu {
namespace {

using testing::Contains;

class Forced {
 public:
  explicit Forced(const ForcedChoices& choices) { forced_choices() = choices; }
  ~Forced() { forced_choices() = {}; }
  Forced(const Forced&) = delete;
  Forced& operator=(const Forced&) = delete;
};

/// A size that 4 divides in half of the cases, since those get wide loads.
Index some_size(TwinCase& c, Index most) {
  const Index size = c.between(1, most);
  return c.between(0, 1) == 0 ? round_up(size, 4) : size;
}

/// A batch of matrices that is stored transposed if `is_transposed`.
Var matrices(TwinCase& c, Index batch, Index rows, Index columns, bool is_transposed) {
  return is_transposed ? transpose(c.input({batch, columns, rows}), {0, 2, 1})
                       : c.input({batch, rows, columns});
}

struct RandomConv {
  explicit RandomConv(TwinCase& c) {
    const Index groups = c.between(0, 2) == 0 ? c.between(2, 3) : 1;
    const Index channels = 1 + some_size(c, 20);
    x = {c.between(1, 3), groups * (channels - channels % 2)};
    w = {groups * some_size(c, 40), x[1] / groups};
    Ints strides;
    Ints dilations;
    Ints pads;
    for (Index axis = c.between(1, 2); axis > 0; --axis) {
      w.push_back(c.between(1, 4));
      strides.push_back(c.between(1, 3));
      dilations.push_back(c.between(1, 2));
      x.push_back((w.back() - 1) * dilations.back() + c.between(1, 12));
      pads.insert(pads.end(), {c.between(0, 2), c.between(0, 2)});
    }
    attributes = {
        {"group", groups}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}};
  }

  Shape x;
  Shape w;
  Attributes attributes;
};

/// The gradient of a random convolution's weights. Its factors run the other way than the layer's.
Var filter_gradient(TwinCase& c) {
  const RandomConv conv(c);
  const auto geometry = ops::ConvGeometry::of(conv.attributes, conv.w);
  Shape image = conv.x;
  std::rotate(image.begin() + 1, image.begin() + 2, image.end());
  return ops::emit(ops::FilterGradient{geometry},
                   {c.input(image), c.input(to_shape(geometry.output(to_dims(image))))});
}

/// Gives each tile a convolution and a filter's gradient, and in turn one of them a split sum.
void check_tiles(const ProductSizes& kind, Precision precision, double decibels,
                 std::string_view kernel) {
  const std::vector<Tile> tiles = usable_tiles(kind, test_device().info());
  ASSERT_GE(tiles.size(), 2);
  for (unsigned i = 0; i < 2 * tiles.size(); ++i) {
    SCOPED_TRACE(i);
    const Forced forced({Tiling{tiles[i / 2], i % 4 == 1 || i % 4 == 2 ? 3 : 1}, false});
    TwinCase c(i);
    const Var y =
        i % 2 == 0
            ? call(Op::Conv, {c.input({2, 20, 9, 8}), c.weights({140, 20, 3, 3}), c.weights({140})},
                   {{"pads", Ints{1, 1, 1, 1}}})
            : filter_gradient(c);
    EXPECT_THAT(c.agrees({y}, decibels, precision), Contains(kernel));
  }
}

TEST(GpuProduct, EveryTileAgrees) { check_tiles({}, Precision::f32, 110, "product"); }

TEST(GpuProduct, EveryTileAgreesInFp16) {
  const std::optional<MatrixTile> unit = test_device().info().fp16_tile;
  if (!unit) GTEST_SKIP() << "the device has no matrix units for float16";
  check_tiles({.unit = unit}, Precision::fp16, 65, "product in fp16");
}

TEST(GpuProduct, EveryTileAgreesInTf32) {
  const std::optional<MatrixTile> unit = test_device().info().tf32_tile;
  if (!unit) GTEST_SKIP() << "the device has no matrix units for TensorFloat-32";
  check_tiles({.unit = unit, .is_tf32 = true}, Precision::tf32, 65, "product in tf32");
}

TEST(GpuProduct, ConvolutionsOfRandomShapesAgree) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    const RandomConv conv(c);
    const Var x = c.input(conv.x, seed % 3 == 0 ? Ints{0, 2} : Ints{});
    const Var w = seed % 2 == 0 ? c.weights(conv.w) : c.input(conv.w);
    const Var y =
        call(Op::Conv, {x, w, seed % 4 < 2 ? c.weights({conv.w[0]}) : Var()}, conv.attributes);
    c.agrees({seed % 3 == 1 ? call(Op::Relu, {y}) : y}, 110);
  }
}

TEST(GpuProduct, MatricesAgreeInEveryLayout) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    const Index depth = some_size(c, 150);
    const Var a = matrices(c, 3, some_size(c, 70), depth, seed % 2 == 1);
    const Var b = matrices(c, seed < 4 ? 3 : 1, depth, some_size(c, 70), seed % 4 >= 2);
    const Var y = call(Op::MatMul, {a, b});
    c.agrees({seed % 3 == 0 ? transpose(y, {1, 0, 2}) : y}, 110);
  }
}

TEST(GpuProduct, ALayerTakesAPrologueAndAnEpilogue) {
  TwinCase c;
  const Var x = c.input({2, 5, 24}, {0}) * c.input({2, 1, 24}, {0});
  const Var y = call(Op::MatMul, {x, c.weights({24, 12})}) + c.weights({12});
  c.agrees({call(Op::Tanh, {y + c.input({2, 5, 12}, {0})})});
}

TEST(GpuProduct, ALongSumIsSplitManyWays) {
  const Forced forced({Tiling{usable_tiles({}, test_device().info()).back(), 300}});
  TwinCase c;
  c.agrees({call(Op::Gemm, {c.input({3, 5000}), c.weights({7, 5000}), c.weights({7})},
                 {{"transB", 1}})});
}

TEST(GpuProduct, EmptyOperandsGiveZerosOrNothing) {
  TwinCase c;
  c.agrees({call(Op::MatMul, {c.input({2, 3, 0}, {2}), c.input({2, 0, 5}, {1})}),
            call(Op::MatMul, {c.input({0, 4}, {0}), c.weights({4, 5})})});
}

TEST(GpuProduct, NanAndInfinityReachOnlyTheirOwnSums) {
  TwinCase c;
  Tensor x = c.sample({1, 3, 6, 6});
  x.values<float>()[0] = NAN;
  x.values<float>()[107] = INFINITY;
  c.agrees({call(Op::Conv, {c.input(x), c.weights({5, 3, 3, 3})}, {{"pads", Ints{1, 1, 1, 1}}})});
}

TEST(GpuWinograd, LayersAndTheirFilterGradientsAgree) {
  const Forced forced({.winograd = true});
  for (unsigned seed = 0; seed < 3; ++seed) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    const Shape x = {c.between(1, 3), c.between(3, 14), c.between(3, 14),
                     seed == 0 ? 300 : some_size(c, 40)};
    const Shape w = {some_size(c, 40), x[3], 3, 3};
    const Attributes pads = {{"pads", Ints{c.between(0, 2), c.between(0, 2), 1, c.between(0, 2)}}};
    const auto geometry = ops::ConvGeometry::of(pads, w);
    const Var image = c.input(x, seed == 1 ? Ints{0, 1} : Ints{});
    const Var other =
        c.input(to_shape(geometry.output(to_dims(x))), seed == 1 ? Ints{0, 1} : Ints{});
    const Var y =
        call(Op::Conv, {transpose(image, {0, 3, 1, 2}), c.weights(w), c.weights({w[0]})}, pads);
    EXPECT_THAT(c.agrees({call(Op::Relu, {transpose(y, {0, 2, 3, 1}) + other}),
                          ops::emit(ops::FilterGradient{geometry}, {image, other})},
                         110),
                Contains("winograd 4x4").Times(2));
  }
}

TEST(GpuWinograd, AMarkReachesOnlyTheWindowsThatHoldIt) {
  const Forced forced({.winograd = true});
  for (const float mark : {NAN, INFINITY, -3.4e38F, 1e20F, -99999.0F}) {
    SCOPED_TRACE(mark);
    TwinCase c;
    Tensor x = c.sample({1, 8, 12, 12});
    x.values<float>()[(3 * 12 + 5) * 12 + 4] = mark;
    const Var y =
        call(Op::Conv, {c.input(x), c.weights({8, 8, 3, 3})}, {{"pads", Ints{1, 1, 1, 1}}});
    // The clamp hides the windows that hold the mark, so that the others' errors count.
    const Var limit = c.builder.scalar(10, DType::f32);
    EXPECT_THAT(c.agrees({call(Op::Min, {call(Op::Abs, {y}), limit})}), Contains("winograd 4x4"));
  }
}

struct Heads {
  Index batch, heads, queries, keys, depth, columns;
};

/// As exporters write it, on tensors of [batch, sequence, heads, width].
Var attention(TwinCase& c, const Heads& s, Var mask, bool zeroes_nan = false) {
  const Var q = transpose(c.input({s.batch, s.queries, s.heads, s.depth}, {1}), {0, 2, 1, 3});
  const Var k = transpose(c.input({s.batch, s.keys, s.heads, s.depth}, {1}), {0, 2, 3, 1});
  const Var v = transpose(c.input({s.batch, s.keys, s.heads, s.columns}, {1}), {0, 2, 1, 3});
  const Var scores = call(Op::MatMul, {q, k}) * c.builder.scalar(0.7, DType::f32);
  Var weights = call(Op::Softmax, {mask ? scores + mask : scores}, {{"axis", -1}});
  if (zeroes_nan)
    weights =
        call(Op::Where, {call(Op::IsNaN, {weights}), c.builder.scalar(0, DType::f32), weights});
  return transpose(call(Op::MatMul, {weights, v}), {0, 2, 1, 3});
}

TEST(GpuAttention, AgreesForEveryWidthOfHead) {
  for (unsigned seed = 0;
       const Heads s :
       {Heads{2, 3, 37, 45, 32, 32}, Heads{1, 2, 1, 700, 64, 64}, Heads{1, 1, 9, 70, 128, 128},
        Heads{2, 2, 5, 3, 3, 6}, Heads{9, 16, 40, 21, 20, 12}, Heads{5, 14, 33, 9, 64, 64}}) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    const Var mask = seed++ % 2 == 0 ? c.input({s.batch, 1, 1, s.keys}, {3}) : Var();
    EXPECT_THAT(c.agrees({attention(c, s, mask)}), Contains("attention"));
  }
}

TEST(GpuAttention, AWideHeadIsTwoProducts) {
  TwinCase c;
  EXPECT_THAT(c.agrees({attention(c, {1, 2, 5, 7, 160, 160}, c.input({5, 7}), true)}),
              Contains("product").Times(2));
}

TEST(GpuAttention, MaskedRowsAreNanOrZerosAsOnTheCpu) {
  for (const Index keys : {40, 400}) {
    for (const bool zeroes_nan : {false, true}) {
      TwinCase c;
      // Row 0 is all masked, row 1 all but its last key, row 2 has a NaN, and row 3 is far below 0.
      Tensor mask = c.sample({5, keys});
      const std::span<float> m = mask.values<float>();
      std::fill_n(m.begin(), 2 * keys - 1, -INFINITY);
      m[2 * keys + 9] = NAN;
      std::fill_n(m.begin() + 3 * keys, keys, std::numeric_limits<float>::lowest());
      EXPECT_THAT(c.agrees({attention(c, {1, 1, 5, keys, 16, 16}, c.input(mask), zeroes_nan)}),
                  Contains("attention"));
    }
  }
}

}  // namespace
}  // namespace skerry::gpu
