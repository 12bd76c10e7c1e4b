// Kernels that reduce, search or accumulate along axes.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/tensor/reducer.h"
#include "core/base/geometry/strides.h"
#include "core/base/math/combine.h"
#include "core/base/math/order_keys.h"
#include "core/ops/lowered/training.h"
#include "core/ops/math/reductions.h"

namespace skerry::cpu {
namespace {

Kernel bind(const ops::Reduce& op, Binding& io) {
  if (io.size(0) == io.out_size()) return io.view();
  Reducer reducer(io.kernels(), op.reduction, io.dtype(0), io.shape(0), op.axes(io));
  io.describe(reducer.vectorised() ? "reduce" : "plain reduce");
  return [reducer = std::move(reducer)](const Frame& f) { reducer.run(f.pool, f.in(0), f.out()); };
}

/// Searches `Width` neighbouring columns at once, with no branch on the data.
template <int Width, class T>
void find_extremes(const ops::ArgExtreme& op, const T* x, Index count, Index stride, Index* out) {
  using Place = std::conditional_t<(Width > 1), std::int32_t, Index>;
  const Index step = op.last ? -1 : 1;
  const Index first = op.last ? count - 1 : 0;
  std::array<T, Width> extremes;
  std::array<Place, Width> places;
  std::copy_n(x + first * stride, Width, extremes.begin());
  places.fill(static_cast<Place>(first));
  const auto search = [&](auto loses) {
    for (Index i = first + step; i >= 0 && i < count; i += step) {
      for (int c = 0; c < Width; ++c) {
        const T value = x[i * stride + c];
        const bool is_final = std::isnan(extremes[c]);
        const bool is_beaten = loses(value, extremes[c]);
        const bool stays = is_final | is_beaten;
        places[c] = stays ? places[c] : static_cast<Place>(i);
        extremes[c] = stays ? extremes[c] : value;
      }
    }
  };
  op.largest ? search(std::less_equal()) : search(std::greater_equal());
  std::ranges::copy(places, out);
}

Kernel bind(const ops::ArgExtreme& op, Binding& io) {
  const Fibers x = fibers_along(io.shape(0), ops::normalize_axis(op.axis, io.rank(0)));
  return [&op, x, dtype = io.dtype(0)](const Frame& f) {
    f.pool.run_ranges(x.count(), 4 * x.size, [&](Index begin, Index end, int) {
      visit_number(dtype, [&]<class T>(T) {
        constexpr int width = 16;
        for (Index i = begin; i < end;) {
          const T* start = f.in<T>(0) + x.start(i);
          const bool wide =
              std::min(end - i, x.inner - i % x.inner) >= width && x.size <= INT32_MAX;
          wide ? find_extremes<width>(op, start, x.size, x.inner, f.out<Index>() + i)
               : find_extremes<1>(op, start, x.size, x.inner, f.out<Index>() + i);
          i += wide ? width : 1;
        }
      });
    });
  };
}

struct Ranked {
  std::uint64_t key;
  Index position;

  auto operator<=>(const Ranked&) const = default;
};

/// How many numbers get their keys at once.
constexpr Index chunk = 256;

/// Leaves the `k` largest or smallest of `count` numbers at the start of `buffer`, the best first.
/// Of equal ones, the earlier is better. `buffer` has room for `min(count, 2 * k + chunk)`.
///
/// Collects candidates, and cuts them back to the best k whenever there are 2k. The worst of those
/// is a threshold, which rejects most later numbers with one comparison.
void select_top(DType dtype, const std::byte* in, Index stride, Index count, Index k, bool largest,
                Ranked* buffer) {
  const std::uint64_t flip = largest ? ~std::uint64_t{0} : 0;
  std::uint64_t threshold = ~std::uint64_t{0};
  Index held = 0;
  std::array<std::uint64_t, chunk> keys;
  for (Index first = 0; first < count; first += chunk) {
    const Index length = std::min(chunk, count - first);
    order_keys(dtype, in + first * stride * size_of(dtype), stride, std::span(keys).first(length));
    for (Index i = 0; i < length; ++i) {
      if ((keys[i] ^ flip) <= threshold) buffer[held++] = {keys[i] ^ flip, first + i};
    }
    if (held < 2 * k && first + length < count) continue;
    std::nth_element(buffer, buffer + k - 1, buffer + held);
    threshold = buffer[k - 1].key;
    held = k;
  }
  std::sort(buffer, buffer + k);
}

Kernel bind(const ops::TopK& op, Binding& io) {
  const int along = ops::normalize_axis(op.axis, io.rank(0));
  const Fibers x = fibers_along(io.shape(0), along);
  const Fibers y = fibers_along(io.out_shape(), along);
  const Index capacity = std::min(x.size, 2 * y.size + chunk);
  io.scratch(io.threads() * capacity * Index{sizeof(Ranked)});
  return [=, &op, dtype = io.dtype(0), width = size_of(io.dtype(0))](const Frame& f) {
    f.pool.run_ranges(x.count(), 4 * x.size, [&](Index begin, Index end, int worker) {
      Ranked* best = f.scratch<Ranked>() + worker * capacity;
      for (Index fiber = begin; fiber < end; ++fiber) {
        const std::byte* in = f.in(0) + x.start(fiber) * width;
        select_top(dtype, in, x.inner, x.size, y.size, op.largest, best);
        for (Index i = 0, to = y.start(fiber); i < y.size; ++i, to += y.inner) {
          std::memcpy(f.out() + to * width, in + best[i].position * x.inner * width, width);
          if (auto* positions = f.out<Index>(1)) positions[to] = best[i].position;
        }
      }
    });
  };
}

double log_add_exp(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return NAN;
  const double peak = std::max(a, b);
  return std::isinf(peak) ? peak : peak + std::log1p(std::exp(-std::abs(a - b)));
}

/// Neighbouring fibers run together, so that memory is read in rows.
constexpr Index fibers_at_once = 64;

template <class T>
void run_block(const ops::Cumulative& op, const T* in, T* out, Fibers x, Index width) {
  std::array<Accumulator<T>, fibers_at_once> totals;
  std::fill_n(totals.begin(), width, op.step == ops::Cumulative::Step::product ? 1 : 0);
  const auto run = [&](auto step) {
    for (Index t = 0; t < x.size; ++t) {
      const Index row = (op.reverse ? x.size - 1 - t : t) * x.inner;
      for (Index i = 0; i < width; ++i) {
        const Accumulator<T> before = totals[i];
        totals[i] = step(before, Accumulator<T>{in[row + i]});
        out[row + i] = static_cast<T>(op.exclusive ? before : totals[i]);
      }
    }
  };
  if (op.step == ops::Cumulative::Step::sum) return run(std::plus<>());
  if (op.step == ops::Cumulative::Step::product) return run(std::multiplies<>());
  if constexpr (std::is_floating_point_v<T>) {
    totals.fill(-INFINITY);
    run(log_add_exp);
  }
}

Kernel bind(const ops::Cumulative& op, Binding& io) {
  return [&op, x = fibers_along(io.shape(0), op.axis(io)), dtype = io.dtype(0)](const Frame& f) {
    const Index blocks = divide_up(x.inner, fibers_at_once);
    const Index cost = x.size * std::min(x.inner, fibers_at_once);
    parallel_for(f.pool, x.outer * blocks, cost, [&](Index task) {
      const Index column = task % blocks * fibers_at_once;
      const Index start = task / blocks * x.size * x.inner + column;
      visit_number(dtype, [&]<class T>(T) {
        // Signed integers wrap as unsigned ones do.
        using U = std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                     std::type_identity<T>>::type;
        run_block(op, f.in<U>(0) + start, f.out<U>() + start, x,
                  std::min(fibers_at_once, x.inner - column));
      });
    });
  };
}

Kernel bind(const ops::NegativeLogLikelihoodLoss& op, Binding& io) {
  return float_kernel(
      io, [&op, label_type = io.dtype(1), count = io.size(1), classes = io.shape(0)[1],
           pixels = element_count(io.shape(0), 2, io.rank(0))]<class T>(T, const Frame& f) {
        using enum ops::NegativeLogLikelihoodLoss::Reduction;
        double total = 0;
        double weights = 0;
        for (Index i = 0; i < count; ++i) {
          const Index label =
              label_type == DType::i64 ? f.in<Index>(1)[i] : f.in<std::int32_t>(1)[i];
          T loss = 0;
          if (label != op.ignored) {
            ops::require_label(label, classes);
            const T weight = f.in(2) != nullptr ? f.in<T>(2)[label] : 1;
            loss = -weight * f.in<T>(0)[(i / pixels * classes + label) * pixels + i % pixels];
            weights += weight;
          }
          total += loss;
          if (op.reduction == none) f.out<T>()[i] = loss;
        }
        if (op.reduction == none) return;
        *f.out<T>() = static_cast<T>(op.reduction == mean ? total / weights : total);
      });
}

}  // namespace

Binders reductions_binders() {
  return {binder<ops::Reduce, bind>(), binder<ops::ArgExtreme, bind>(), binder<ops::TopK, bind>(),
          binder<ops::Cumulative, bind>(), binder<ops::NegativeLogLikelihoodLoss, bind>()};
}

}  // namespace skerry::cpu
