// Each member of a KernelSet against the same arithmetic in double.

#include <algorithm>

#include "core/base/function_ref.h"
#include "kernel_support.h"

namespace skerry::cpu {
namespace {

struct ExpectedVectors {
  double value;
  double tolerance = 0;
};

class VectorKernels : public KernelTest {
 protected:
  /// Calls `body(x, y)` for every tail and for some long rows and columns. `y` has the shape of
  /// `x`, and holds a copy of it for the kernels that work in place.
  void for_shapes(float limit, FunctionRef<void(const Guarded&, const Guarded&)> body) {
    for (Index round = 0; round < 80 && !HasFailure(); ++round) {
      const Index columns = round < 70 ? round + 1 : among({255, 2049, 4111, 9001});
      const Index rows = columns < 40 && one_in(3) ? between(60, 200) : between(1, 4);
      SCOPED_TRACE(format("{} rows of {}", rows, columns));
      const Guarded x(rows, columns, among({0, 0, 3}));
      const Guarded y(rows, columns, among({0, 0, 5}));
      fill(x, limit, one_in(3));
      for (Index r = 0; r < rows; ++r) std::copy_n(&x.at(r, 0), columns, &y.at(r, 0));
      body(x, y);
    }
  }

  Rows either(const Guarded& x, const Guarded& y) { return one_in(2) ? x.in() : y.in(); }

  static void expect_each(const Guarded& y, FunctionRef<ExpectedVectors(Index, Index)> expected) {
    for (Index r = 0; r < y.rows; ++r) {
      for (Index c = 0; c < y.columns; ++c) {
        const auto [value, tolerance] = expected(r, c);
        if (agrees(y.at(r, c), value, tolerance)) continue;
        FAIL() << format("({}, {}) is {}, not {} ± {}", r, c, y.at(r, c), value, tolerance);
      }
    }
  }

  static ExpectedVectors activated(const Activation& f, double x, double error) {
    return {apply(f, x), activated_error(x, error)};
  }

  static ExpectedVectors reduced(Reduction op, const float* x, Index stride, Index count) {
    double result = op == Reduction::sum ? 0 : x[0];
    for (Index i = 0; i < count; ++i) {
      const double term = x[i * stride];
      result = op == Reduction::sum || std::isnan(term) ? result + term
               : op == Reduction::maximum               ? std::max(result, term)
                                                        : std::min(result, term);
    }
    return {result / 2, op == Reduction::sum ? sum_error(count, static_cast<double>(count)) : 0};
  }
};

TEST_P(VectorKernels, Activate) {
  using enum Activation::Kind;
  for (const auto kind : {none, clamp, leaky_relu, hard_sigmoid, hard_swish, sigmoid, silu, tanh,
                          gelu, gelu_tanh, erf, exp, sqrt}) {
    SCOPED_TRACE(static_cast<int>(kind));
    const Activation f = {kind, 0.25F, 0.5F};
    for (const float limit : {1e-3F, 6.0F, 120.0F}) {
      for_shapes(limit, [&](const Guarded& x, const Guarded& y) {
        kernels.activate(f, either(x, y), y.out(), x.rows, x.columns);
        expect_each(y, [&](Index r, Index c) {
          // A few units in the last place: of the argument for a gate, whose result vanishes.
          const double value = apply(f, x.at(r, c));
          const bool gated =
              kind == hard_swish || kind == silu || kind == gelu || kind == gelu_tanh;
          const double size = gated ? x.at(r, c) : kind == hard_sigmoid ? 1 : value;
          // A sigmoid rounds its exponent, which is a relative error of the power.
          const double units = kind == sigmoid ? 4 + std::abs(x.at(r, c)) : 4;
          return ExpectedVectors{
              value, units * epsilon * std::abs(size) + std::numeric_limits<float>::min()};
        });
      });
    }
  }
}

TEST_P(VectorKernels, ActivationsSaturate) {
  using enum Activation::Kind;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  for (const auto kind : {clamp, leaky_relu, hard_sigmoid, sigmoid, tanh, erf, exp, sqrt}) {
    for (const float x : {-infinity, -3e38F, -0.0F, 3e38F, infinity}) {
      float y = 0;
      kernels.activate({kind, 0.25F, 0.5F}, {&x}, {&y}, 1, 1);
      EXPECT_PRED3(agrees, y, apply({kind, 0.25F, 0.5F}, x), epsilon * std::max(1.0F, std::abs(y)))
          << "activation " << static_cast<int>(kind) << " of " << x;
    }
  }
}

TEST_P(VectorKernels, Arithmetic) {
  for (int op = 0; op <= static_cast<int>(Arithmetic::prelu); ++op) {
    SCOPED_TRACE(op);
    for_shapes(2, [&](const Guarded& x, const Guarded& y) {
      const Guarded other(one_in(3) ? 1 : x.rows, one_in(3) ? 1 : x.columns);
      fill(other, 2, one_in(5));
      const Rows b = {other.data, other.rows > 1 ? other.stride : 0, other.columns > 1 ? 1 : 0};
      const Rows a = either(x, y);
      const bool swapped = one_in(2);
      const Activation f = activation();
      kernels.arithmetic(static_cast<Arithmetic>(op), f, swapped ? b : a, swapped ? a : b, y.out(),
                         x.rows, x.columns);
      expect_each(y, [&](Index r, Index c) {
        double p = x.at(r, c);
        double q = b.data[r * b.stride + c * b.step];
        if (swapped) std::swap(p, q);
        const double larger = std::isnan(q) ? q : std::max(p, q);
        const double smaller = std::isnan(q) ? q : std::min(p, q);
        const double all[] = {p + q, p - q, p * q, p / q, larger, smaller, p < 0 ? p * q : p};
        return activated(f, all[op], epsilon * std::abs(all[op]));
      });
    });
  }
}

TEST_P(VectorKernels, Transpose) {
  for_shapes(1, [&](const Guarded& x, const Guarded&) {
    const Guarded y(x.columns, x.rows, among({0, 2}));
    kernels.transpose(x.in(), y.out(), x.rows, x.columns);
    expect_each(y, [&](Index r, Index c) { return ExpectedVectors{x.at(c, r)}; });
  });
}

TEST_P(VectorKernels, Reduce) {
  for (const Reduction op : {Reduction::sum, Reduction::maximum, Reduction::minimum}) {
    for_shapes(1, [&](const Guarded& x, const Guarded&) {
      const Guarded of_rows(1, x.rows);
      kernels.reduce_rows(op, x.in(), of_rows.data, x.rows, x.columns, 0.5F);
      expect_each(of_rows, [&](Index, Index r) { return reduced(op, &x.at(r, 0), 1, x.columns); });
      const Guarded of_columns(1, x.columns);
      kernels.reduce_columns(op, x.in(), of_columns.data, x.rows, x.columns, 0.5F);
      expect_each(of_columns,
                  [&](Index, Index c) { return reduced(op, &x.at(0, c), x.stride, x.rows); });
    });
  }
}

TEST_P(VectorKernels, ColumnMoments) {
  for_shapes(1, [&](const Guarded& x, const Guarded&) {
    const Guarded moments(2, x.columns);
    kernels.column_moments(x.in(), moments.data, &moments.at(1, 0), x.rows, x.columns);
    const auto count = static_cast<double>(x.rows);
    expect_each(moments, [&](Index which, Index c) {
      const double mean = 2 * reduced(Reduction::sum, &x.at(0, c), x.stride, x.rows).value / count;
      double squares = 0;
      for (Index r = 0; r < x.rows; ++r) squares += std::pow(x.at(r, c) - mean, 2);
      return which == 0 ? ExpectedVectors{mean, sum_error(x.rows, 1)}
                        : ExpectedVectors{squares, sum_error(x.rows, 4 * count)};
    });
  });
}

TEST_P(VectorKernels, Blend) {
  for_shapes(1, [&](const Guarded& x, const Guarded&) {
    const Guarded weights(1, between(1, 16));
    const Guarded y(1, x.columns);
    fill(weights);
    std::vector<Index> offsets(weights.columns);
    for (Index& offset : offsets) offset = between(0, x.rows - 1) * x.stride;
    kernels.blend(x.data, offsets.data(), weights.data, weights.columns, y.data, x.columns);
    expect_each(y, [&](Index, Index c) {
      double sum = 0;
      for (Index i = 0; i < weights.columns; ++i) {
        sum += double{weights.data[i]} * x.data[offsets[i] + c];
      }
      return ExpectedVectors{sum, sum_error(weights.columns, static_cast<double>(weights.columns))};
    });
  });
}

TEST_P(VectorKernels, Softmax) {
  for (const float limit : {3.0F, 300.0F}) {
    for_shapes(limit, [&](const Guarded& x, const Guarded& y) {
      const float scale = one_in(2) ? 1 : 0.3F;
      kernels.softmax(either(x, y), y.out(), x.rows, x.columns, scale);
      const auto term = [&](Index r, Index c) { return std::exp(double{x.at(r, c)} * scale); };
      std::vector<double> sums(x.rows);
      for (Index r = 0; r < x.rows; ++r) {
        for (Index c = 0; c < x.columns; ++c) sums[r] += term(r, c);
      }
      expect_each(y, [&](Index r, Index c) {
        // The rounding of an exponent becomes a relative error of its power.
        const double share = term(r, c) / sums[r];
        const double error = sum_error(x.columns, share) + share * epsilon * (4 - std::log(share));
        return ExpectedVectors{share, error + std::numeric_limits<float>::min()};
      });
    });
  }
}

TEST_P(VectorKernels, Affine) {
  for_shapes(2, [&](const Guarded& x, const Guarded& y) {
    const Guarded scale(1, x.columns);
    const Guarded shift(1, x.columns);
    fill(scale);
    fill(shift);
    const Activation f = activation();
    kernels.affine(f, either(x, y), scale.data, shift.data, y.out(), x.rows, x.columns);
    expect_each(y, [&](Index r, Index c) {
      return activated(f, double{x.at(r, c)} * scale.data[c] + shift.data[c], 3 * epsilon);
    });
  });
}

TEST_P(VectorKernels, Normalize) {
  for_shapes(1, [&](const Guarded& x, const Guarded& y) {
    const Guarded row(1, x.columns);
    fill(row);
    const float* scale = one_in(3) ? nullptr : row.data;
    const float* shift = one_in(3) ? nullptr : row.data;
    kernels.normalize(either(x, y), true, scale, shift, 0.01F, y.out(), x.rows, x.columns);
    const auto count = static_cast<double>(x.columns);
    std::vector<double> means(x.rows);
    std::vector<double> squares(x.rows);
    for (Index r = 0; r < x.rows; ++r) {
      for (Index c = 0; c < x.columns; ++c) {
        means[r] += x.at(r, c) / count;
        squares[r] += double{x.at(r, c)} * x.at(r, c) / count;
      }
    }
    expect_each(y, [&](Index r, Index c) {
      const double spread = std::sqrt(squares[r] - means[r] * means[r] + 0.01F);
      const double z = (x.at(r, c) - means[r]) / spread;
      return ExpectedVectors{
          z * (scale != nullptr ? scale[c] : 1) + (shift != nullptr ? shift[c] : 0),
          sum_error(x.columns, 1 / spread + std::abs(z))};
    });
  });
}

INSTANTIATE_TEST_SUITE_P(Each, VectorKernels, testing::ValuesIn(supported_isas()),
                         KernelTest::name);

}  // namespace
}  // namespace skerry::cpu
