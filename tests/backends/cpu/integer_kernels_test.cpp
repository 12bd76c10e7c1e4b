// Quantized kernels against plain arithmetic. They must agree to the bit.

#include <cstring>
#include <set>

#include "backends/cpu/quantized/batched_byte_gemm.h"
#include "kernel_support.h"

namespace skerry::cpu {
namespace {

/// Bytes that end at a page which cannot be touched.
struct GuardedBytes {
  explicit GuardedBytes(Index size)
      : memory(1, divide_up(size, 4)),
        all(reinterpret_cast<Byte*>(memory.data + memory.columns) - size, size) {}

  Guarded memory;
  std::span<Byte> all;
};

Byte rounded(float x, ByteRange range) {
  return static_cast<Byte>(
      std::clamp<double>(std::nearbyint(double{x}) + range.zero, range.low, range.high));
}

Byte combined(const Combination& how, int a, int b) {
  const auto x = static_cast<float>(a - how.a_zero);
  const auto y = static_cast<float>(b - how.b_zero);
  return rounded(how.multiplies ? x * y * how.a_scale : x * how.a_scale + y * how.b_scale,
                 how.range);
}

class Integers : public KernelTest {
 protected:
  int byte() { return static_cast<int>(one_in(8) ? among({0, 127, 128, 255}) : between(0, 255)); }

  void scramble(std::span<Byte> bytes) {
    for (Byte& x : bytes) x = byte();
  }

  ByteRange range() {
    return one_in(2) ? ByteRange{byte()} : ByteRange{byte(), byte() / 4, 255 - byte() / 4};
  }

  Combination combination() {
    // Halves make ties.
    const auto scale = [&] { return one_in(3) ? 0.5F : real(1.5F); };
    const bool multiplies = one_in(2);
    return {multiplies, byte(), byte(), scale() / (multiplies ? 64 : 1), scale(), range()};
  }

  PackedIntegers check(const ConvShape& s, bool is_wide = false) {
    SCOPED_TRACE(format("batch {}, {} groups of {} to {},{}", s.batch, s.groups, s.in_channels,
                        s.out_channels, text_of(s.window)));
    const Index channels = s.groups * s.in_channels;
    const Index filters = s.groups * s.out_channels;
    const Index taps = volume(s.window, &WindowAxis::kernel);
    const Index pixels = volume(s.window, &WindowAxis::out);
    const GuardedBytes x(s.batch * volume(s.window, &WindowAxis::size) * channels *
                         (is_wide ? 2 : 1));
    const GuardedBytes stored(filters * s.in_channels * taps);
    const GuardedBytes residual(s.batch * pixels * filters);
    const GuardedBytes table(256);
    for (const GuardedBytes* bytes : {&x, &stored, &residual, &table}) scramble(bytes->all);
    const int zero = is_wide ? byte() * 257 - 32768 : one_in(3) ? 0 : byte();
    const auto input = [&](Index i) {
      return is_wide ? reinterpret_cast<const std::int16_t*>(x.all.data())[i] : int{x.all[i]};
    };

    IntegerWeights weights = {stored.all.data(), one_in(2), {}, s.groups * taps == 1 && one_in(2)};
    const bool symmetric = !one_in(3);
    for (Index f = 0; f < filters; ++f)
      weights.zeros.push_back((symmetric ? 128 : byte()) - (weights.is_signed ? 128 : 0));
    // Mostly small weights, as in a trained layer.
    const Index rarity = among({1, 30, 300});
    for (Byte& w : stored.all) {
      if (!one_in(rarity)) w = (weights.is_signed ? 0 : 128) + between(-60, 60);
    }
    const auto weight = [&](Index f, Index k) {
      const Byte w =
          stored.all[weights.channels_first ? k * filters + f : f * s.in_channels * taps + k];
      return (weights.is_signed ? static_cast<std::int8_t>(w) : int{w}) - weights.zeros[f];
    };

    const Guarded scale(1, filters);
    const Guarded shift(1, filters);
    fill(scale, one_in(8) ? 1e9F : 0.02F / std::sqrt(static_cast<float>(s.in_channels * taps)));
    fill(shift);
    std::vector<std::int32_t> bias(filters);
    for (auto& b : bias) b = static_cast<std::int32_t>(real(one_in(20) ? 1e9F : 5000));
    IntegerEpilogue e = {one_in(4) ? nullptr : bias.data(), one_in(4) ? nullptr : scale.data};
    if (e.scale != nullptr && one_in(3)) e.shift = shift.data;
    if (e.scale != nullptr && !one_in(4)) {
      e.range = range();
      if (one_in(3)) e.table = table.all.data();
      if (one_in(3)) e.residual = {residual.all.data(), filters};
      e.combination = combination();
    }
    const Guarded addend(s.batch * pixels, filters);
    fill(addend);
    if (e.scale != nullptr && !e.range) {
      if (one_in(2)) e.floats.residual = {addend.data, filters};
      if (one_in(2)) e.floats.activation = {Activation::Kind::clamp, -1, 2};
    }

    const Index width = e.range ? 1 : 4;
    const Index stride = filters + among({0, 0, 3});
    std::vector<Byte> expected(((s.batch * pixels - 1) * stride + filters) * width, 77);
    for (Index row = 0; row < s.batch * pixels; ++row) {
      const Index image = row / pixels * volume(s.window, &WindowAxis::size) * channels;
      std::vector<std::int32_t> sums = e.bias != nullptr ? bias : decltype(bias)(filters);
      for_taps(s.window, row % pixels, [&](Index tap, Index pixel) {
        for (Index f = 0; f < filters; ++f) {
          const Index in = image + pixel * channels + f / s.out_channels * s.in_channels;
          for (Index c = 0; c < s.in_channels; ++c)
            sums[f] = static_cast<std::int32_t>(sums[f] +
                                                (input(in + c) - zero) * weight(f, c * taps + tap));
        }
      });
      for (Index f = 0; f < filters; ++f) {
        Byte* out = &expected[(row * stride + f) * width];
        float y = static_cast<float>(sums[f]) * scale.data[f];
        if (e.shift != nullptr) y += e.shift[f];
        if (e.floats.residual.data != nullptr) y += addend.at(row, f);
        if (e.floats.activation.kind == Activation::Kind::clamp) y = std::clamp(y, -1.0F, 2.0F);
        if (!e.range) {
          std::memcpy(out, e.scale != nullptr ? static_cast<void*>(&y) : &sums[f], 4);
          continue;
        }
        *out = rounded(y, *e.range);
        if (e.table != nullptr) *out = e.table[*out];
        if (e.residual.data != nullptr)
          *out = combined(e.combination, *out, residual.all[row * filters + f]);
      }
    }

    PackedIntegers packed = pack_weights(kernels, three, s, weights, is_wide);
    for (ThreadPool* pool : {&one, &three}) {
      const auto layer = make_convolution(kernels, packed, s, pool->threads());
      if (zero == 0) names.emplace(layer->name());
      const Guarded scratch(1, layer->scratch_bytes() / 4);
      const GuardedBytes y(std::ssize(expected));
      std::ranges::fill(y.all, 77);
      layer->run(*pool, {x.all.data(), zero, packed.words.values<float>().data(), e, y.all.data(),
                         stride, scratch.bytes(), one_in(2)});
      EXPECT_TRUE(std::ranges::equal(y.all, expected)) << layer->name();
    }
    return packed;
  }

  std::set<std::string> names;  // Of the methods that have run with a zero point of 0
  ThreadPool one{1};
  ThreadPool three{3};
  const IntegerKernels& integers = *kernels.integers;
};

TEST_P(Integers, DenseLayers) {
  int pairs = 0;
  int octets = 0;
  int repeating = 0;
  for (int i = 0; i < 150 && !HasFailure(); ++i) {
    const PackedIntegers packed = check({among({1, 1, 2}), among({1, 1, 1, 3}),
                                         among({1, 2, 3, 4, 7, 16}), between(1, 40), window(8)});
    pairs += packed.method == IntegerMethod::pairs;
    octets += packed.method == IntegerMethod::octets;
    repeating += !packed.repeats.empty() && !packed.repeats[0].empty();
  }
  EXPECT_GT(pairs, 0);
  EXPECT_EQ(octets > 0, integers.multiply_octets != nullptr);
  EXPECT_GT(repeating, 0);
}

TEST_P(Integers, SmallImagesSkipTheirPadding) {
  for (int i = 0; i < 30 && !HasFailure(); ++i) {
    WindowAxis down;
    while (down.out < 5 || down.out > 8) {
      down = placed(
          {.kernel = among({2, 3}), .stride = among({1, 2}), .dilation = among({1, 1, 3})}, 9);
    }
    const WindowAxis across = placed({.kernel = among({2, 3}), .stride = among({1, 2})}, 6);
    check({between(1, 3), 1, among({128, 132}), among({3, 5, 5, 66}), {down, across}});
  }
  // The others split large weights, or flip the signs of the input.
  if (integers.most_pair > 255 && GetParam() != Isa::neon_dot) {
    EXPECT_TRUE(names.contains("int8 clipped direct"));
  }
}

TEST_P(Integers, LayersOfInt16) {
  for (int i = 0; i < 50 && !HasFailure(); ++i) {
    const ConvShape s = {among({1, 2}), 1, among({1, 2, 3, 8, 33}), between(1, 70), window(7)};
    EXPECT_EQ(check(s, true).method, IntegerMethod::shorts);
  }
}

TEST_P(Integers, MatricesOfEveryHeight) {
  for (Index rows = 1; rows < 60 && !HasFailure(); ++rows)
    check({1,
           1,
           8 * between(1, 9),
           between(1, 70),
           {{}, {.size = rows / 3 + 1, .out = rows / 3 + 1}}});
}

TEST_P(Integers, ProductsOfTwoComputedOperands) {
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    const bool deep = i % 12 == 0;
    const Index batch = between(1, 3);
    const Index rows = between(1, deep ? 9 : i % 12 == 1 ? 300 : 20);
    const Index depth = deep ? between(2050, 2200) : between(0, 70);
    const Index columns = between(1, deep ? 20 : 80);
    SCOPED_TRACE(format("{} of {} x {} x {}", batch, rows, depth, columns));
    const GuardedBytes a(batch * rows * depth);
    const GuardedBytes b(batch * depth * columns);
    scramble(a.all);
    scramble(b.all);
    const MatrixStrides right = one_in(2) ? MatrixStrides{columns, 1} : MatrixStrides{1, depth};
    BatchedByteGemm::Operands o = {a.all.data(), b.all.data(), byte(), byte()};
    if (!one_in(3)) o.scale = 0.004F / std::sqrt(static_cast<float>(depth + 1));
    if (o.scale && one_in(2)) o.range = range();

    const Index width = o.range ? 1 : 4;
    std::vector<Byte> expected(batch * rows * columns * width);
    for (Index at = 0; at < batch * rows * columns; ++at) {
      const Byte* column =
          o.b + at / (rows * columns) * depth * columns + at % columns * right.column_stride;
      std::int32_t sum = 0;
      for (Index k = 0; k < depth; ++k)
        sum +=
            (o.a[at / columns * depth + k] - o.a_zero) * (column[k * right.row_stride] - o.b_zero);
      float y = static_cast<float>(sum) * o.scale.value_or(1);
      if (o.range) {
        expected[at] = rounded(y, *o.range);
      } else {
        std::memcpy(&expected[at * 4], o.scale ? static_cast<void*>(&y) : &sum, 4);
      }
    }
    for (ThreadPool* pool : {&one, &three}) {
      const BatchedByteGemm product(kernels,
                                    {{batch},
                                     rows,
                                     depth,
                                     columns,
                                     {{rows * depth}, {depth, 1}},
                                     {{depth * columns}, right},
                                     {{rows * columns}, {columns, 1}}},
                                    pool->threads());
      const Guarded scratch(1, product.scratch_bytes() / 4);
      const GuardedBytes y(std::ssize(expected));
      o.y = y.all.data();
      product.run(*pool, o, scratch.bytes());
      EXPECT_TRUE(std::ranges::equal(y.all, expected));
    }
  }
}

TEST_P(Integers, MatricesThatAreDeepOrTall) {
  for (int i = 0; i < 24 && !HasFailure(); ++i) {
    const Index rows = i % 2 == 0 ? between(1, 9) : between(1, 700);
    const Index depth = i % 2 == 0 ? between(500, 2600) : between(1, 20);
    check({1, 1, depth, between(1, 90), {{}, {.size = rows, .out = rows}}});
  }
}

TEST_P(Integers, DepthwiseLayers) {
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    const Index group = among({1, 1, 1, 2, 4});
    const bool wide = one_in(10);
    const WindowAxis usual = {.kernel = among({3, 5}), .stride = among({1, 2})};
    const Window w =
        one_in(2) ? window(wide ? 30 : 10) : Window{placed(usual, 6), placed(usual, 21)};
    const IntegerMethod method =
        check({among({1, 2}), between(2, wide ? 99 : 40) / group + 2, group, group, w}).method;
    EXPECT_TRUE(method == IntegerMethod::depthwise || method == IntegerMethod::depthwise_quads);
  }
}

TEST_P(Integers, UsualDepthwiseLayers) {
  int by_quads = 0;
  for (int i = 0; i < 80 && !HasFailure(); ++i) {
    const WindowAxis usual = {.kernel = among({3, 5}), .stride = among({1, 2})};
    const bool deep = one_in(8);
    const Window w = {placed(usual, deep ? 5 : 22), placed(usual, 19)};
    const Index channels = between(16, deep ? 300 : 36);
    by_quads += check({among({1, 2}), channels, 1, 1, w}).method == IntegerMethod::depthwise_quads;
  }
  EXPECT_EQ(by_quads > 20, integers.depthwise_quads != nullptr);
}

TEST_P(Integers, Winograd) {
  const auto slide = [&] {
    WindowAxis s;
    while (s.out < 6 || s.out > 11) s = placed({.kernel = 3}, 11);
    return s;
  };
  for (int i = 0; i < 10 && !HasFailure(); ++i) {
    const ConvShape s = {
        between(1, 2), 1, 2 * between(12, 20), between(16, 35), {slide(), slide()}};
    EXPECT_EQ(check(s).method == IntegerMethod::winograd2, integers.most_pair == 128);
  }
}

TEST_P(Integers, WinogradOfLargeTiles) {
  const auto slide = [&] {
    WindowAxis s;
    while (s.out < 20) s = placed({.kernel = 3}, 23);
    return s;
  };
  int count = 0;
  for (int i = 0; i < 5 && !HasFailure(); ++i) {
    const ConvShape s = {1, 1, 2 * between(32, 36), between(64, 70), {slide(), slide()}};
    count += check(s).method == IntegerMethod::winograd4;
  }
  // Arm's dot products are faster.
  EXPECT_EQ(count > 0, GetParam() != Isa::neon_dot && GetParam() != Isa::neon_i8mm);
}

TEST_P(Integers, MaxPool) {
  for (int i = 0; i < 60; ++i) {
    const Window w = window(12);
    const Index channels = between(1, 70);
    const Index size = volume(w, &WindowAxis::size);
    const Index pixels = volume(w, &WindowAxis::out);
    const GuardedBytes x(2 * size * channels);
    const GuardedBytes y(2 * pixels * channels);
    scramble(x.all);
    max_pool_bytes(kernels, three, 2, channels, w, x.all.data(), {y.all.data(), channels});
    std::vector<Byte> expected(y.all.size());
    for (Index row = 0; row < 2 * pixels; ++row) {
      for_taps(w, row % pixels, [&](Index, Index pixel) {
        for (Index c = 0; c < channels; ++c) {
          Byte& most = expected[row * channels + c];
          most = std::max(most, x.all[(row / pixels * size + pixel) * channels + c]);
        }
      });
    }
    ASSERT_TRUE(std::ranges::equal(y.all, expected)) << text_of(w);
  }
}

TEST_P(Integers, QuantizeRoundsTiesToEvenAndSaturates) {
  for (Index count = 1; count < 100; ++count) {
    const Guarded x(1, count);
    const float scale = one_in(2) ? 0.25F : 0.3F;
    for (Index i = 0; i < count; ++i) x.data[i] = static_cast<float>(between(-600, 600)) / 8;
    const float odd[] = {not_a_number, 1e30F, -1e30F, std::numeric_limits<float>::infinity()};
    x.data[between(0, count - 1)] = odd[between(0, 3)];
    const ByteRange r = range();
    const GuardedBytes y(count);
    integers.quantize(x.data, scale, r, y.all.data(), count);
    for (Index i = 0; i < count; ++i)
      ASSERT_EQ(y.all[i], std::isnan(x.data[i]) ? r.low : rounded(x.data[i] / scale, r));
  }
}

TEST_P(Integers, ConversionsOfInt16) {
  for (Index count = 1; count < 70; ++count) {
    const Guarded x(1, count);
    const float scale = one_in(2) ? 0.25F : 0.3F;
    for (Index i = 0; i < count; ++i)
      x.data[i] = static_cast<float>(between(-150'000, 150'000)) / 8;
    const float odd[] = {not_a_number, 1e30F, -std::numeric_limits<float>::infinity()};
    x.data[between(0, count - 1)] = odd[between(0, 2)];
    const int zero = byte() * 257 - 32768;
    const GuardedBytes bytes(2 * count);
    auto* y = reinterpret_cast<std::int16_t*>(bytes.all.data());
    const Guarded back(1, count);
    integers.quantize_shorts(x.data, scale, zero, y, count);
    integers.dequantize_shorts(y, zero, scale, back.data, count);
    for (Index i = 0; i < count; ++i) {
      const double steps = std::nearbyint(double{x.data[i] / scale}) + zero;
      ASSERT_EQ(y[i], std::isnan(steps) ? -32768 : std::clamp<double>(steps, -32768, 32767));
      ASSERT_EQ(back.data[i], static_cast<float>(y[i] - zero) * scale);
    }
  }
}

TEST_P(Integers, ExtremesIncludeZeroAndShowNaN) {
  for (Index count = 0; count < 100; ++count) {
    const Guarded x(1, count);
    const float middle = static_cast<float>(among({-9, 0, 9}));
    Extremes expected{};
    for (Index i = 0; i < count; ++i) {
      x.data[i] = middle + real(5);
      expected = {std::min(expected.least, x.data[i]), std::max(expected.most, x.data[i])};
    }
    const auto [least, most] = integers.extremes(x.data, count);
    ASSERT_EQ(std::pair(least, most), std::pair(expected.least, expected.most));
    if (count == 0) continue;
    x.data[between(0, count - 1)] = one_in(2) ? not_a_number : -not_a_number;
    const Extremes spoiled = integers.extremes(x.data, count);
    ASSERT_TRUE(std::isnan(spoiled.most - spoiled.least));
  }
}

TEST_P(Integers, RowsOfBytes) {
  for (Index columns = 1; columns < 150; ++columns) {
    const Index rows = between(1, 4);
    const GuardedBytes a(rows * columns);
    const GuardedBytes b(rows * columns);
    const GuardedBytes y(rows * columns);
    scramble(a.all);
    scramble(b.all);
    const ByteRows dense = {a.all.data(), columns};
    const ByteRows spread = {b.all.data(), among({0, columns}), among({0, 1, 1})};
    const Combination how = combination();
    integers.combine(how, dense, spread, {y.all.data(), columns}, rows, columns);
    const Guarded reals(rows, columns, among({0, 2}));
    integers.dequantize(dense, how.a_zero, how.a_scale, reals.out(), rows, columns);
    const Guarded sums(1, columns);
    integers.sum_columns(dense, how.a_zero, how.a_scale, sums.data, rows, columns);

    for (Index c = 0; c < columns; ++c) {
      int sum = 0;
      for (Index r = 0; r < rows; ++r) {
        const int x = a.all[r * columns + c];
        ASSERT_EQ(y.all[r * columns + c],
                  combined(how, x, spread.data[r * spread.stride + c * spread.step]));
        ASSERT_EQ(reals.at(r, c), static_cast<float>(x - how.a_zero) * how.a_scale);
        sum += x - how.a_zero;
      }
      ASSERT_EQ(sums.data[c], static_cast<float>(sum) * how.a_scale);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Integers, testing::ValuesIn(supported_isas()), KernelTest::name);

}  // namespace
}  // namespace skerry::cpu
