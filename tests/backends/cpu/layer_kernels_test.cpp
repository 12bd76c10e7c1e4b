// Convolutions, pools and stacked products against their plain twins.

#include <cstring>

#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/gemm/batched_gemm.h"
#include "backends/cpu/tensor/channelwise.h"
#include "kernel_support.h"

namespace skerry::cpu {
namespace {

using Floats = std::vector<float>;

/// Channels-last images, in ONNX's layout.
Floats channels_first(const Guarded& x, Index batch) {
  const Index pixels = x.rows / batch;
  Floats planes(x.rows * x.columns);
  for (Index r = 0; r < x.rows; ++r) {
    for (Index c = 0; c < x.columns; ++c) {
      planes[(r / pixels * x.columns + c) * pixels + r % pixels] = x.at(r, c);
    }
  }
  return planes;
}

bool same_bits(const Floats& a, const Floats& b) {
  return std::memcmp(a.data(), b.data(), a.size() * sizeof(float)) == 0;
}

class Layers : public KernelTest {
 protected:
  /// `growth` is how much more the method rounds than a direct sum does.
  void check(Packing method, const ConvShape& s, double growth = 1) {
    SCOPED_TRACE(format("batch {}, {} groups of {} to {},{}", s.batch, s.groups, s.in_channels,
                        s.out_channels, text_of(s.window)));
    const Index filters = s.groups * s.out_channels;
    const Index depth = s.in_channels * volume(s.window, &WindowAxis::kernel);
    const Index pixels = volume(s.window, &WindowAxis::out);
    const Guarded x(s.batch * volume(s.window, &WindowAxis::size), s.groups * s.in_channels);
    const Guarded weights(filters, depth);
    const Guarded bias(1, filters);
    const Guarded residual(s.batch * pixels, filters, among({0, 3}));
    fill(x, 1, one_in(5));
    for (const Guarded* operand : {&weights, &bias, &residual}) fill(*operand);
    Epilogue epilogue = {one_in(3) ? nullptr : bias.data, {}, activation()};
    const bool adds = one_in(2);
    const bool prepares = method.method == Method::direct && one_in(3);
    const Guarded scale(s.batch, x.columns);
    fill(scale);
    const Prologue prologue = {{prepares ? scale.data : nullptr, one_in(2) ? scale.stride : 0},
                               one_in(2) ? scale.data : nullptr,
                               {Activation::Kind::clamp, -0.25F, 1}};

    const Guarded packed(1, packed_size(kernels, method, s));
    if (s.groups == 1 && depth == s.in_channels && one_in(2)) {
      const Floats matrix = channels_first(weights, 1);
      pack_weights(kernels, three, method, s, matrix.data(), true, packed.data);
    } else {
      pack_weights(kernels, three, method, s, weights.data, false, packed.data);
    }
    const auto run = [&](ThreadPool& pool) {
      const auto layer = is_line(method.method)
                             ? make_line_winograd(kernels, method, s, pool.threads())
                             : make_convolution(kernels, method, s, pool.threads(), prepares);
      const Guarded scratch(1, layer->scratch_bytes() / Index{sizeof(float)});
      const Guarded y(residual.rows, filters, among({0, 0, 5}));
      if (adds) epilogue.residual = one_in(2) ? residual.in() : y.in();
      if (epilogue.residual.data == y.data) {
        for (Index r = 0; r < y.rows; ++r) std::copy_n(&residual.at(r, 0), filters, &y.at(r, 0));
      }
      layer->run(pool, {x.data, packed.data, epilogue, y.out(), scratch.bytes(), prologue});
      return channels_first(y, s.batch);
    };
    const Floats actual = run(one);
    ASSERT_TRUE(same_bits(run(three), actual)) << "the result depends on the threads";

    for (Index r = 0; r < x.rows && prepares; ++r) {
      const float* factors = scale.data + r / (x.rows / s.batch) * prologue.scale.stride;
      for (Index c = 0; c < x.columns; ++c) {
        const double shift = prologue.shift != nullptr ? prologue.shift[c] : 0;
        x.at(r, c) =
            static_cast<float>(apply(prologue.activation, x.at(r, c) * factors[c] + shift));
      }
    }
    Floats sums(actual.size());
    plain_conv(one, DType::f32, s, channels_first(x, s.batch).data(), weights.data, epilogue.bias,
               sums.data());
    const Floats addends = channels_first(residual, s.batch);
    // A product of two numbers from [-1, 1] has a mean magnitude of a quarter.
    const double error = growth * sum_error(depth, static_cast<double>(depth) / 4 + 2);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const double sum = double{sums[i]} + (adds ? addends[i] : 0);
      const double expected = apply(epilogue.activation, sum);
      if (agrees(actual[i], expected, activated_error(sum, error))) continue;
      FAIL() << format("element {} is {}, not {}", i, actual[i], expected);
    }
  }

  void check_winograd(Packing method, double growth) {
    const auto sides = [&](Index largest) {
      return Window{placed({.kernel = 3}, largest), placed({.kernel = 3}, largest)};
    };
    for (int round = 0; round < 40 && !HasFailure(); ++round) {
      check(method, {between(1, 2), 1, between(1, 35), among({1, 7, 16, 33, 70}), sides(12)},
            growth);
    }
    for (int round = 0; round < 40 && !HasFailure(); ++round) {
      const auto dilated = [&] { return placed({.kernel = 3, .dilation = between(1, 5)}, 23); };
      const Index filters = among({1, 7, 16, 70});
      check(method,
            {between(1, 2),
             method.is_paired ? 1 : between(1, 3),
             between(1, 20),
             filters,
             {dilated(), dilated()}},
            growth);
    }
    check(method, {1, 1, 530, 19, sides(6)}, growth);
    check(method, {1, 1, 17, 200, sides(6)}, growth);
    const WindowAxis wide = {.size = 50, .kernel = 3, .pad_begin = 1, .pad_end = 1, .out = 50};
    check(method, {3, 1, 18, 5, {wide, wide}}, growth);
  }

  /// Strides as a transposed view has them: 0 along an axis of one. Sets `size` to its floats.
  MatrixBatch any_stack(const Shape& stack, Index rows, Index columns, bool transposed,
                        bool may_broadcast, Index& size) {
    MatrixBatch result = {Shape(stack.size())};
    size = (transposed ? rows : columns) + among({0, 0, 3});
    const auto next = [&](Index count) {
      return count == 1 ? 0 : std::exchange(size, size * count);
    };
    const bool interleaved = one_in(2);
    Index outer = interleaved ? 0 : next(transposed ? columns : rows);
    for (std::size_t axis = stack.size(); axis-- > 0;) {
      result.strides[axis] = may_broadcast && one_in(4) ? 0 : next(stack[axis]);
    }
    if (interleaved) outer = next(transposed ? columns : rows);
    const Index inner = (transposed ? rows : columns) == 1 ? 0 : 1;
    result.matrix = transposed ? MatrixStrides{inner, outer} : MatrixStrides{outer, inner};
    return result;
  }

  ThreadPool one{1};
  ThreadPool three{3};
};

TEST_P(Layers, DirectConvolution) {
  for (int round = 0; round < 150 && !HasFailure(); ++round) {
    const Index groups = among({1, 1, 1, 2, 3});
    const Index filters = one_in(4) ? between(60, 100) : between(1, 35);
    check(Method::direct, {between(1, 2), groups, between(1, 18), filters, window(11)});
  }
}

TEST_P(Layers, LongSumsAndManyBlocks) {
  const auto row = [](Index size) { return Window{{}, {.size = size, .out = size}}; };
  for (int round = 0; round < 40 && !HasFailure(); ++round) {
    const Index depth = among({1, 16, 511, 513, 1100});
    check(Method::direct, {1, 1, depth, between(1, 150), row(among({1, 1, 2, 5, 13, 29}))});
  }
  check(Method::direct, {1, 1, 40, 70, row(5000)});
  check(Method::direct, {1, 1, 2100, 300, row(3)});
  for (int round = 0; round < 5; ++round) {
    check(Method::direct, {1, 2, 130, 20, window(6)});
    check(Method::direct, {2, 1, 3, 8, window(90)});
  }
}

TEST_P(Layers, WindowsThatLieLargelyInThePadding) {
  int sparse = 0;
  for (int round = 0; round < 60 && !HasFailure(); ++round) {
    const ConvShape s = {between(1, 2), 1, among({64, 67, 520}), among({3, 32, 70}), window(4)};
    sparse += make_convolution(kernels, Method::direct, s, 1)->name() == "sparse taps" ? 1 : 0;
    check(Method::direct, s);
  }
  EXPECT_GT(sparse, 20);
  const WindowAxis wide = {
      .size = 20, .kernel = 3, .dilation = 12, .pad_begin = 12, .pad_end = 12, .out = 20};
  check(Method::direct, {2, 1, 300, 5, {wide, wide}});
}

TEST_P(Layers, LongDepthwiseWindows) {
  for (int round = 0; round < 40 && !HasFailure(); ++round) {
    const WindowAxis across = placed({.kernel = between(8, 45)}, 60);
    check(Method::depthwise, {1, between(2, 40), 1, 1, {placed({.kernel = 2}, 3), across}});
  }
}

TEST_P(Layers, DepthwiseConvolution) {
  for (int round = 0; round < 200 && !HasFailure(); ++round) {
    const Index width = std::min<Index>(among({1, 1, 1, 2, 4, 8, 16}), kernels.lanes);
    const Index groups = between(2, 70 / width);
    check(Method::depthwise, {between(1, 2), groups, width, width, window(one_in(8) ? 40 : 13)});
  }
}

// The transforms of F(4, 3) have coefficients up to 8, where those of F(2, 3) have 1.
TEST_P(Layers, Winograd2) { check_winograd(Method::winograd2, 2); }
TEST_P(Layers, Winograd4) { check_winograd(Method::winograd4, 16); }

TEST_P(Layers, PairedWinograd) {
  if (kernels.pairs == nullptr) GTEST_SKIP() << "this instruction set has no paired product";
  check_winograd({Method::winograd2, true}, 8);
  check_winograd({Method::winograd4, true}, 64);
}

TEST_P(Layers, WinogradAlongOneAxis) {
  for (int round = 0; round < 120 && !HasFailure(); ++round) {
    const Index stride = among({1, 1, 2});
    const Index taps = between(stride + 1, one_in(4) ? 17 : 7);
    const Index dilation = stride == 1 ? among({1, 1, 2, 5}) : 1;
    const WindowAxis along =
        placed({.kernel = taps, .stride = stride, .dilation = dilation}, one_in(8) ? 900 : 60);
    const WindowAxis other = one_in(3) ? WindowAxis{}
                                       : placed({.kernel = between(1, std::min<Index>(taps - 1, 3)),
                                                 .stride = between(1, 3),
                                                 .dilation = between(1, 2)},
                                                9);
    const Packing packing = {stride == 1 ? Method::line : Method::strided_line,
                             kernels.pairs != nullptr && one_in(2)};
    const Window window = one_in(3) ? Window{along, other} : Window{other, along};
    check(packing, {between(1, 2), 1, between(1, 35), among({1, 16, 33, 70}), window}, 32);
  }
}

TEST_P(Layers, Pools) {
  for (int round = 0; round < 300; ++round) {
    const auto pooling = static_cast<Pooling>(round % 3);
    const Index batch = between(1, 2);
    const Index channels = between(1, 70);
    Window w = window(one_in(10) ? 40 : 12);
    for (WindowAxis& s : w) {
      // As with `ceil_mode`, a last window may hang over the padding.
      if (one_in(3) && s.out * s.stride < s.size + s.pad_begin) ++s.out;
    }
    SCOPED_TRACE(format("pooling {}, {} channels,{}", round % 3, channels, text_of(w)));
    const Guarded x(batch * volume(w, &WindowAxis::size), channels);
    const Guarded y(batch * volume(w, &WindowAxis::out), channels);
    fill(x, 1, one_in(4));
    pool_lines(kernels, pooling, {0, batch * w[0].out}, channels, w, x.data, y.out());
    const Floats actual = channels_first(y, batch);
    Floats expected(actual.size());
    plain_pool(one, DType::f32, pooling, batch * channels, w, channels_first(x, batch).data(),
               expected.data(), nullptr);
    const double error =
        pooling == Pooling::maximum ? 0 : sum_error(volume(w, &WindowAxis::kernel), 1);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      if (agrees(actual[i], expected[i], error)) continue;
      FAIL() << format("element {} is {}, not {}", i, actual[i], expected[i]);
    }
  }
}

TEST_P(Layers, StackedProducts) {
  for (int round = 0; round < 150; ++round) {
    const auto extent = [&] { return one_in(4) ? 1 : between(2, 70); };
    BatchedGemm::Problem p = {Shape(between(0, 2)), extent(), extent(), extent()};
    for (Index& count : p.batch) count = between(1, 3);
    if (round % 25 == 0) p.depth = among({0, 513, 1100});
    if (round == 1) p = {{}, 4200, 9, 20};
    SCOPED_TRACE(format("{} of {} x {} x {}", p.batch, p.rows, p.depth, p.columns));
    Index sizes[3] = {};
    p.a = any_stack(p.batch, p.rows, p.depth, false, true, sizes[0]);
    p.b = any_stack(p.batch, p.depth, p.columns, one_in(2), true, sizes[1]);
    p.y = any_stack(p.batch, p.rows, p.columns, false, false, sizes[2]);
    const Guarded a(1, sizes[0]);
    const Guarded b(1, sizes[1]);
    fill(a, 1, sizes[0] > 0 && one_in(5));
    fill(b);
    const auto run = [&](ThreadPool& pool) {
      const BatchedGemm product(kernels, p, pool.threads());
      const Guarded scratch(1, product.scratch_bytes() / Index{sizeof(float)});
      const Guarded y(1, sizes[2]);
      std::fill_n(y.data, y.columns, 1e9F);
      product.run(pool, a.data, b.data, y.data, scratch.bytes());
      return y.dense();
    };
    const Floats actual = run(one);
    ASSERT_TRUE(same_bits(run(three), actual)) << "the result depends on the threads";

    Floats expected(actual.size(), 1e9F);
    Floats matrix(p.rows * p.columns);
    for (Index m = 0; m < element_count(p.batch); ++m) {
      plain_matmul(one, DType::f32, p.rows, p.depth, p.columns, a.data + p.a.offset(p.batch, m),
                   p.a.matrix, b.data + p.b.offset(p.batch, m), p.b.matrix, matrix.data());
      for (Index r = 0; r < p.rows; ++r) {
        std::copy_n(&matrix[r * p.columns], p.columns,
                    &expected[p.y.offset(p.batch, m) + r * p.y.matrix.row_stride]);
      }
    }
    const double error = sum_error(p.depth, static_cast<double>(p.depth) / 4 + 1);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      if (agrees(actual[i], expected[i], error)) continue;
      FAIL() << format("element {} is {}, not {}", i, actual[i], expected[i]);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Layers, testing::ValuesIn(supported_isas()), KernelTest::name);

}  // namespace
}  // namespace skerry::cpu
