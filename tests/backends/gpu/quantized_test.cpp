// Packed weights, and the integer layers of quantized graphs.

#include <gmock/gmock.h>

#include "backends/gpu/twin_case.h"

namespace skerry::gpu {
namespace {

using testing::Contains;

struct NBitsCase {
  Index rows;
  Index depth;
  Index filters;
  int bits;
  Index block;
};

/// A MatMulNBits, which has zero points and a bias if `is_full`.
Var n_bits(TwinCase& c, Var x, const NBitsCase& s, bool is_full) {
  const Index blocks = divide_up(s.depth, s.block);
  const auto bytes = [&](const Shape& shape) {
    return c.builder.constant(c.sample(shape, DType::u8, 0, 255));
  };
  return call(Op::MatMulNBits,
              {x,
               bytes({s.filters, blocks, s.block * s.bits / 8}),
               c.weights({s.filters, blocks}),
               is_full ? bytes({s.filters, divide_up(blocks * s.bits, 8)}) : Var(),
               {},
               is_full ? c.weights({s.filters}) : Var()},
              {{"K", s.depth}, {"N", s.filters}, {"bits", s.bits}, {"block_size", s.block}});
}

void check_n_bits(std::initializer_list<NBitsCase> cases, std::string_view kernel) {
  unsigned seed = 0;
  for (const NBitsCase& s : cases) {
    SCOPED_TRACE(format("{} rows, {} to {}, {} bits in blocks of {}", s.rows, s.depth, s.filters,
                        s.bits, s.block));
    TwinCase c(++seed);
    const Var x = c.input({s.rows, s.depth}, seed % 3 == 0 ? Ints{} : Ints{0});
    Var y = n_bits(c, x, s, seed % 2 == 0);
    if (seed % 4 < 2) y = call(Op::Relu, {y + c.input({s.filters})});
    EXPECT_EQ(c.agrees({y}, 110), Strings{std::string(kernel)});
  }
}

TEST(GpuPackedWeights, FewRows) {
  const Index many = Index{256} * test_device().info().compute_units + 3;
  check_n_bits({{1, 576, 192, 4, 32},
                {1, 1000, 37, 8, 64},
                {1, 75, 5, 4, 16},
                {2, 100, 70, 4, 8},
                {3, 64, 130, 8, 8},
                {7, 200, 33, 4, 128},
                {1, 40000, 2, 4, 32},
                {1, 288, many, 4, 32},
                {2, 32, many, 8, 16}},
               "packed gemv");
}

TEST(GpuPackedWeights, ManyRows) {
  check_n_bits({{9, 576, 64, 4, 32}, {70, 100, 37, 8, 16}, {33, 75, 20, 4, 16}, {20, 41, 9, 8, 8}},
               "packed product");
}

TEST(GpuPackedWeights, NoRowsAndRowsThatAreNotFinite) {
  for (const Index rows : {0, 4, 12}) {
    TwinCase c;
    Tensor x = c.sample({rows, 40});
    if (rows > 0) {
      x.values<float>()[40] = std::numeric_limits<float>::quiet_NaN();
      x.values<float>()[119] = std::numeric_limits<float>::infinity();
    }
    c.agrees({n_bits(c, c.input(x, {0}), {rows, 40, 24, 4, 32}, false)}, 110);
  }
}

TEST(GpuPackedWeights, ATableIsUnpackedAfterItsRowsAreGathered) {
  for (const DType dtype : {DType::i4, DType::u8}) {
    TwinCase c;
    const Var table =
        call(Op::DequantizeLinear,
             {c.builder.constant(c.sample({11, 40}, dtype, 0, 7)), c.weights({11, 3})},
             {{"block_size", 16}});
    const Var ids = c.input(c.sample({2, 5}, DType::i64, -11, 10), {1});
    EXPECT_THAT(c.agrees({call(Op::Gather, {table, ids})}, 140), Contains("unpack"));
  }
}

/// Builds a QDQ graph, whose results must be those of the CPU's integer kernels.
struct QdqCase : TwinCase {
  explicit QdqCase(unsigned seed) : TwinCase(seed) { optimizes_reference = true; }

  Var number(double value, DType dtype = DType::f32) { return builder.scalar(value, dtype); }

  Var bytes(const Shape& shape, const Ints& open_axes = {}) {
    return input(sample(shape, DType::u8, 0, 255), open_axes);
  }

  Var real(Var x, double scale = 0.0123) {
    return call(Op::DequantizeLinear, {x, number(scale), number(117, DType::u8)});
  }

  Var quantized(Var x, double scale) {
    return call(Op::QuantizeLinear, {x, number(scale), number(117, DType::u8)});
  }

  /// Unsigned ones have a zero point for each filter. The results' deviation is about 0.5.
  Var filters(const Shape& shape, bool is_signed) {
    const DType dtype = is_signed ? DType::i8 : DType::u8;
    const double scale = 0.01 / std::sqrt(element_count(shape) / shape[0]);
    return call(
        Op::DequantizeLinear,
        {builder.constant(sample(shape, dtype, is_signed ? -128 : 0, is_signed ? 127 : 255)),
         builder.constant(sample({shape[0]}, DType::f32, scale / 2, scale)),
         is_signed ? Var() : builder.constant(sample({shape[0]}, dtype, 100, 150))},
        {{"axis", 0}});
  }

  Strings is_exact(const Vars& outputs) { return agrees(outputs, 1000); }
};

struct IntegerConvCase {
  Shape image;
  Shape filters;
  Index groups = 1;
  Index stride = 1;
  Index dilation = 1;
};

/// The seed chooses the weights' type, and how much follows the sums.
Strings check_integer_conv(const IntegerConvCase& s, unsigned seed) {
  SCOPED_TRACE(format("{} by {}, seed {}", s.image, s.filters, seed));
  QdqCase c(seed);
  const std::size_t axes = s.image.size() - 2;
  const Var x = c.real(c.bytes(s.image, seed % 2 == 0 ? Ints{} : Ints{0, 2}));
  Var y = call(Op::Conv, {x, c.filters(s.filters, seed % 3 != 0), c.weights({s.filters[0]})},
               {{"group", s.groups},
                {"strides", Ints(axes, s.stride)},
                {"dilations", Ints(axes, s.dilation)},
                {"pads", Ints(2 * axes, s.filters.back() / 2)}});
  if (seed % 4 >= 1) y = c.quantized(seed % 4 == 1 ? call(Op::Relu, {y}) : y, 0.011);
  if (seed % 4 == 2) y = c.quantized(call(Op::Tanh, {c.real(y, 0.011)}), 0.009);
  return c.is_exact({y});
}

TEST(GpuIntegers, DenseLayersOnEachTile) {
  const Index units = test_device().info().compute_units;
  const std::pair<IntegerConvCase, std::string> cases[] = {
      {{{2 * units, 64, 9, 14}, {64, 64, 1, 1}}, "128x64"},
      {{{2 * units, 3, 22, 21}, {30, 3, 3, 3}, 1, 2}, "128x32"},
      {{{units, 32, 7, 9}, {60, 32, 3, 3}}, "64x64"},
      {{{units, 40, 5, 6}, {32, 40, 3, 3}}, "32x32"},
      {{{1, 128, 4, 4}, {13, 128, 3, 3}, 1, 1, 2}, "16x16"}};
  unsigned seed = 0;
  for (const auto& [layer, tile] : cases)
    EXPECT_THAT(check_integer_conv(layer, seed++), Contains("int8 conv " + tile));
}

TEST(GpuIntegers, GroupsAndOneAxis) {
  check_integer_conv({{2, 12, 6, 5}, {9, 4, 3, 3}, 3}, 3);
  check_integer_conv({{1, 10, 6, 5}, {8, 5, 1, 1}, 2, 2}, 6);
  check_integer_conv({{2, 16, 30}, {20, 16, 5}, 1, 3}, 9);
  check_integer_conv({{0, 4, 5, 5}, {4, 4, 3, 3}}, 1);
}

TEST(GpuIntegers, DepthwiseLayers) {
  unsigned seed = 0;
  for (const IntegerConvCase& layer : {IntegerConvCase{{2, 16, 9, 8}, {16, 1, 3, 3}, 16},
                                       {{1, 7, 11, 10}, {7, 1, 5, 5}, 7, 2},
                                       {{1, 4, 12, 12}, {8, 1, 7, 7}, 4, 1, 2},
                                       {{3, 3, 20}, {9, 1, 3}, 3}}) {
    EXPECT_THAT(check_integer_conv(layer, seed++), Contains("int8 depthwise"));
  }
}

TEST(GpuIntegers, AResidualIsPartOfItsLayer) {
  for (const Index width : {24, 7}) {
    QdqCase c(1);
    const Var x = c.real(c.bytes({19, width}));
    const Var product = call(Op::Gemm, {x, c.filters({width, width}, true)}, {{"transB", 1}});
    const Var y = c.real(c.quantized(product, 0.011), 0.011);
    EXPECT_EQ(c.is_exact({c.quantized(width == 7 ? y * x : y + x, 0.017)}).size(), 1);
  }
}

TEST(GpuIntegers, TheZeroPointMayBeComputed) {
  TwinCase c;
  const Vars x = c.builder.add(Op::DynamicQuantizeLinear, {c.input({3, 70}, {0})}, {}, 3);
  const Var weights = c.builder.constant(c.sample({70, 18}, DType::u8, 0, 255));
  const Var zero = c.builder.scalar(3, DType::u8);
  c.agrees({call(Op::MatMulInteger, {x[0], weights, x[2], zero}), x[0]});
}

TEST(GpuIntegers, BytesMayStartAtAnyAddress) {
  QdqCase c(1);
  const Var x = c.real(reshape(slice(c.bytes({97}), 0, 1, 97), {3, 32}));
  c.is_exact({call(Op::Gemm, {x, c.filters({8, 32}, true)}, {{"transB", 1}}),
              c.quantized(call(Op::Sigmoid, {x}), 0.008)});
}

TEST(GpuIntegers, QuantizeAndDequantize) {
  for (const DType dtype : {DType::u8, DType::i8, DType::u16, DType::i16}) {
    TwinCase c;
    Tensor x = c.sample({5, 3, 41}, DType::f32, -300, 300);
    constexpr float infinity = std::numeric_limits<float>::infinity();
    const float special[] = {0.25F, 0.75F, -1.25F, infinity, -infinity, std::nanf(""), 1e30F};
    std::ranges::copy(special, x.values<float>().begin());
    const Var scale = c.builder.constant(Tensor::of<float>({3}, {0.5F, 0.0071F, 3.3F}));
    const Var zero = c.builder.constant(c.sample({3}, dtype, 0, 100));
    const Var codes = call(Op::QuantizeLinear, {c.input(x, {0}), scale, zero});
    c.agrees({codes, call(Op::DequantizeLinear, {codes, scale, zero})}, 1000);
  }
}

TEST(GpuIntegers, SumsTablesAndMeansOfBytes) {
  QdqCase c(1);
  const Var a = c.real(c.bytes({3, 35, 9}, {0}));
  const Var b = c.real(c.bytes({35, 1}), 0.02);
  const Var signed_bytes = c.input(c.sample({10}, DType::i8, -128, 127));
  const Strings kernels = c.is_exact(
      {c.quantized(a - b, 0.03), c.quantized(a * b, 0.02), c.quantized(call(Op::Exp, {a}), 0.03),
       call(Op::DequantizeLinear, {signed_bytes, c.number(0.3)}), reduce(Op::ReduceMean, a, {1}),
       reduce(Op::ReduceMean, a, {2}), reduce(Op::ReduceMean, c.real(c.bytes({2, 5000})), {1})});
  EXPECT_THAT(kernels, testing::IsSupersetOf({"int8 elementwise", "table", "int8 reduce"}));
}

}  // namespace
}  // namespace skerry::gpu
