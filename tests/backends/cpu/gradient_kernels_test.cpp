// The kernels of backward passes against plain sums in double.

#include "backends/cpu/simd/gradient_kernels.h"

#include "backends/cpu/conv/conv_gradients.h"
#include "backends/cpu/tensor/channelwise.h"
#include "kernel_support.h"

namespace skerry::cpu {
namespace {

/// Sums, with the magnitudes and the number of their terms.
class Expected {
 public:
  explicit Expected(Index size) : sums_(size) {}

  void add(Index i, double term) {
    sums_[i] = {sums_[i].value + term, sums_[i].magnitude + std::abs(term), sums_[i].terms + 1};
  }

  /// `growth` is how much more the method rounds than a direct sum does.
  void check(const std::vector<float>& actual, double growth) const {
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      ASSERT_NEAR(actual[i], sums_[i].value, growth * sum_error(sums_[i].terms, sums_[i].magnitude))
          << i;
    }
  }

 private:
  struct Sum {
    double value;
    double magnitude;
    Index terms;
  };
  std::vector<Sum> sums_;
};

class Gradients : public KernelTest {
 protected:
  /// With `pooled`, each image's gradient is that many terms for each filter, at any pixels.
  void check(const ConvShape& s, Index pooled = 0, double growth = 1) {
    SCOPED_TRACE(format("batch {}, {} groups of {} to {},{}", s.batch, s.groups, s.in_channels,
                        s.out_channels, text_of(s.window)));
    const Index filters = s.groups * s.out_channels;
    const Index size = volume(s.window, &WindowAxis::size);
    const Index pixels = volume(s.window, &WindowAxis::out);
    const Index rows = pooled > 0 ? pooled : pixels;
    const Guarded x(s.batch * size, s.groups * s.in_channels);
    const Guarded weights(filters, volume(s.window, &WindowAxis::kernel) * s.in_channels);
    const Guarded gradient(s.batch * rows, filters);
    for (const Guarded* operand : {&x, &weights, &gradient}) fill(*operand);

    std::vector<std::int32_t> maxima;
    Expected of_weights(weights.rows * weights.columns);
    Expected of_input(x.rows * x.columns);
    for (Index i = 0; i < gradient.rows * filters; ++i) {
      const Index f = i % filters;
      const Index pixel = pooled > 0 ? between(0, pixels - 1) : i / filters % pixels;
      maxima.push_back(static_cast<std::int32_t>(pixel));
      if (one_in(3)) gradient.data[i] = 0;
      for_taps(s.window, pixel, [&](Index tap, Index source) {
        const Index in =
            (i / filters / rows * size + source) * x.columns + f / s.out_channels * s.in_channels;
        const Index w = f * weights.columns + tap * s.in_channels;
        for (Index c = 0; c < s.in_channels; ++c) {
          of_weights.add(w + c, double{gradient.data[i]} * x.data[in + c]);
          of_input.add(in + c, double{gradient.data[i]} * weights.data[w + c]);
        }
      });
    }

    const auto run = [&](ThreadPool& pool, bool input) {
      const auto kernel = pooled > 0
                              ? make_pooled_gradient(kernels, s, pooled, input, pool.threads())
                              : make_filter_gradient(kernels, s, pool.threads());
      const Guarded scratch(1, kernel->scratch_bytes() / 4);
      const Guarded out(1, input ? x.rows * x.columns : weights.rows * weights.columns);
      kernel->run(pool, {input ? weights.data : x.data, gradient.data, maxima.data(), out.data,
                         scratch.bytes()});
      return out.dense();
    };
    for (const bool input : {false, true}) {
      if (input && pooled == 0) continue;
      const std::vector<float> actual = run(one, input);
      (input ? of_input : of_weights).check(actual, growth);
      EXPECT_EQ(run(three, input), actual) << "the result depends on the threads";
    }
  }

  ThreadPool one{1};
  ThreadPool three{3};
};

TEST_P(Gradients, OfFilters) {
  for (int i = 0; i < 40 && !HasFailure(); ++i)
    check({between(1, 3), among({1, 1, 2}), among({1, 3, 8, 21}), between(1, 12), window(7)});
  const WindowAxis line = placed({.kernel = 2}, 1);
  check({2, 1, 3, 101, {line, {.size = 401, .kernel = 2, .pad_begin = 1, .out = 401}}});
}

TEST_P(Gradients, OfFiltersByWinograd) {
  const WindowAxis padded = {.size = 15, .kernel = 3, .pad_begin = 1, .pad_end = 1, .out = 15};
  const WindowAxis bare = {.size = 14, .kernel = 3, .out = 12};
  for (const ConvShape& s :
       {ConvShape{12, 1, 32, 35, {padded, bare}}, {2, 1, 70, 75, {bare, padded}}}) {
    ASSERT_NE(make_winograd_gradient(kernels, s, 1), nullptr);
    check(s, 0, 8);
  }
}

TEST_P(Gradients, OfDepthwiseFilters) {
  for (int i = 0; i < 20 && !HasFailure(); ++i)
    check({between(1, 3), between(2, 75), 1, 1, window(i == 0 ? 40 : 7)});
}

TEST_P(Gradients, BehindAMaxPool) {
  for (int i = 0; i < 40 && !HasFailure(); ++i) {
    check({between(1, 5), 1, among({1, 3, 8, 21}), between(1, 6), window(9)},
          i % 20 == 0 ? 170 : between(1, 9));
  }
}

TEST_P(Gradients, TheFirstMaximumIsFound) {
  for (int i = 0; i < 40; ++i) {
    const Window w = window(9);
    const Index size = volume(w, &WindowAxis::size);
    const Index pixels = volume(w, &WindowAxis::out);
    const Guarded x(2 * size, between(1, 40));
    for (Index k = 0; k < x.rows * x.columns; ++k) x.data[k] = static_cast<float>(between(-3, 3));
    std::vector<std::int32_t> maxima(2 * pixels * x.columns);
    find_maxima(kernels, three, 2, x.columns, w, x.data, maxima.data());
    for (Index k = 0; k < std::ssize(maxima); ++k) {
      const Index row = k / x.columns;
      const auto value = [&](Index pixel) {
        return x.at(row / pixels * size + pixel, k % x.columns);
      };
      Index best = -1;
      for_taps(w, row % pixels, [&](Index, Index pixel) {
        if (best < 0 || value(pixel) > value(best)) best = pixel;
      });
      ASSERT_TRUE(best < 0 ? maxima[k] >= 0 && maxima[k] < size : maxima[k] == best) << text_of(w);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Gradients, testing::ValuesIn(supported_isas()), KernelTest::name);

}  // namespace
}  // namespace skerry::cpu
