// Running sums and products along an axis.

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/plain/indexing.h"
#include "core/ops/checks.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

enum class Step { sum, product, log_sum_exp };

double log_add_exp(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return NAN;
  const double peak = std::max(a, b);
  return std::isinf(peak) ? peak : peak + std::log1p(std::exp(-std::abs(a - b)));
}

/// Floats run in float64, and integers wrap around.
struct Cumulative final : Operator {
  /// Neighbouring lanes run together, so that memory is read in rows.
  static constexpr Index block = 64;

  Step step;
  bool exclusive;
  bool reverse;

  explicit Cumulative(const Node& node)
      : step(node.op == Op::CumSum    ? Step::sum
             : node.op == Op::CumProd ? Step::product
                                      : Step::log_sum_exp),
        exclusive(node.attributes.flag("exclusive")),
        reverse(node.attributes.flag("reverse")) {}

  static int axis(const Operands& io) {
    return normalize_axis(io.has(1) ? io.integer(1) : io.node().attributes.integer("axis", 0),
                          io.rank(0));
  }

  void infer(Inference& io) const override {
    io.set_like(0, 0);
    visit_number(step == Step::log_sum_exp ? float_dtype(io, 0, 0) : io.dtype(0), [](auto) {});
    axis(io);
  }

  template <class T>
  void run_block(const T* in, T* out, Lanes x, Index width) const {
    using Wide = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;
    std::array<Wide, block> totals;
    std::fill_n(totals.begin(), width, step == Step::product ? 1 : 0);
    const auto run = [&](auto combine) {
      for (Index t = 0; t < x.size; ++t) {
        const Index row = (reverse ? x.size - 1 - t : t) * x.inner;
        for (Index i = 0; i < width; ++i) {
          const Wide before = totals[i];
          totals[i] = combine(before, Wide{in[row + i]});
          out[row + i] = static_cast<T>(exclusive ? before : totals[i]);
        }
      }
    };
    if (step == Step::sum) return run(std::plus<>());
    if (step == Step::product) return run(std::multiplies<>());
    if constexpr (std::is_floating_point_v<T>) {
      totals.fill(-INFINITY);
      run(log_add_exp);
    }
  }

  Kernel prepare(Binding& io) const override {
    return [this, x = lanes_along(io.shape(0), axis(io)), dtype = io.dtype(0)](const Frame& f) {
      const Index blocks = divide_up(x.inner, block);
      const Index cost = x.size * std::min(x.inner, block);
      f.pool.run_ranges(x.outer * blocks, cost, [&](Index begin, Index end, int) {
        for (Index task = begin; task < end; ++task) {
          const Index column = task % blocks * block;
          const Index start = task / blocks * x.size * x.inner + column;
          visit_number(dtype, [&]<class T>(T) {
            // Signed integers wrap as unsigned ones do.
            using U = std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                         std::type_identity<T>>::type;
            run_block(f.in<U>(0) + start, f.out<U>() + start, x, std::min(block, x.inner - column));
          });
        }
      });
    };
  }

  Vars gradient(Backward& io) const override {
    if (step != Step::sum) return Operator::gradient(io);
    return {call(Op::CumSum, {io.gradient(), io[1]},
                 {{"exclusive", exclusive ? 1 : 0}, {"reverse", reverse ? 0 : 1}})};
  }
};

}  // namespace

Table cumulative_table() {
  return {
      define<Cumulative>("CumSum", {2}),
      define<Cumulative>("CumProd", {2}),
      define<Cumulative>("LogCumSumExp", {1}),
  };
}

}  // namespace skerry::ops
