// Operators that reduce axes to one value.

#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "backends/cpu/tensor/reducer.h"
#include "core/ops/common/gradients.h"

namespace skerry::ops {
namespace {

using AxisSet = std::bitset<max_rank>;

Dims reduced_dims(const Dims& x, AxisSet reduced, bool keep_dims) {
  Dims result;
  result.reserve(x.size());
  for (std::size_t axis = 0; axis < x.size(); ++axis) {
    if (!reduced[axis] || keep_dims) result.push_back(reduced[axis] ? 1 : x[axis]);
  }
  return result;
}

void require_number(DType dtype) {
  if (dtype != DType::undefined) visit_number(dtype, [](auto) {});
}

/// For each element, the product of the others along `axes`. It divides by no zero.
Var product_of_others(Var x, const Ints& axes) {
  const Var zeros = cast(call(Op::Equal, {x, scalar_like(x, 0)}), x.dtype());
  const Var factors = x + zeros;
  return masked(reduce(Op::ReduceProd, factors, axes) / factors,
                call(Op::Equal, {reduce(Op::ReduceSum, zeros, axes), zeros}));
}

struct TakesAxes : Operator {
  static Vars upgrade(Expansion& io) {
    return attributes_to_inputs(io, io.node().op == Op::ReduceSum ? 13 : 18, 1, {"axes"});
  }
};

struct Primitive : TakesAxes {
  Reduction fold;
  bool keep_dims;
  bool none_by_default;

  Primitive(const Attributes& a, Reduction fold)
      : fold(fold),
        keep_dims(a.flag("keepdims", true)),
        none_by_default(a.flag("noop_with_empty_axes")) {}

  static Index listed(const Operands& io) { return io.has(1) ? io.size(1) : 0; }

  AxisSet axes(const Operands& io) const {
    if (listed(io) == 0) return none_by_default ? AxisSet() : ~AxisSet();
    AxisSet set;
    for (const Index axis : normalize_axes(io.ints(1), io.rank(0))) set[axis] = true;
    return set;
  }

  void infer(Inference& io) const final {
    const DType dtype = io.type(0).dtype;
    if (dtype != DType::boolean || (fold != Reduction::maximum && fold != Reduction::minimum)) {
      require_number(dtype);
    }
    io.set_dtype(0, dtype);
    if (keep_dims) {
      io.set(0, dtype, Dims(io.rank(0)));
    } else if (listed(io) == 0 && !none_by_default) {
      io.set(0, dtype, Dims());
    }
    require(listed(io) <= io.rank(0), "{} axes are listed, but the input has {}", listed(io),
            io.rank(0));
    if (!keep_dims) io.set(0, dtype, Dims(io.rank(0) - listed(io)));
    io.set(0, dtype, reduced_dims(io.dims(0), axes(io), keep_dims));
  }

  Kernel prepare(Binding& io) const final {
    if (io.size(0) == io.out_size()) return io.view();
    cpu::Reducer reducer(io.kernels(), fold, io.dtype(0), io.shape(0), axes(io));
    io.describe(reducer.vectorised() ? "reduce" : "plain reduce");
    return
        [reducer = std::move(reducer)](const Frame& f) { reducer.run(f.pool, f.in(0), f.out()); };
  }

  Vars gradient(Backward& io) const final {
    Ints listed;
    for (int axis = 0; axis < io.rank(0); ++axis) {
      if (axes(io)[axis]) listed.push_back(axis);
    }
    if (listed.empty()) return {io.gradient()};
    const auto kept = [&](Var v) { return keep_dims ? v : unsqueeze(v, listed); };
    Var g = kept(io.gradient());
    if (fold == Reduction::product) return {g * product_of_others(cast(io[0], g.dtype()), listed)};
    if (fold == Reduction::maximum || fold == Reduction::minimum) {
      const Var hits = cast(call(Op::Equal, {io[0], kept(io.output())}), g.dtype());
      return {hits * (g / reduce(Op::ReduceSum, hits, listed))};
    }
    if (fold == Reduction::mean) g = g / cast(count_along(io[0], listed), g.dtype());
    return {call(Op::Expand, {g, shape_of(io[0])})};
  }
};

template <Reduction kind>
struct Reduce final : Primitive {
  explicit Reduce(const Attributes& a) : Primitive(a, kind) {}
};

/// `op` over the node's axes.
Var reduce_as(Expansion& io, const OpType& op, Var x) {
  return call(op, {x, io[1]}, io.node().attributes);
}

Var sum_of_magnitudes(Expansion& io, Var x) {
  return reduce_as(io, Op::ReduceSum, call(Op::Abs, {x}));
}
Var sum_of_squares(Expansion& io, Var x) { return reduce_as(io, Op::ReduceSum, x * x); }
Var euclidean_norm(Expansion& io, Var x) { return call(Op::Sqrt, {sum_of_squares(io, x)}); }
Var log_sum(Expansion& io, Var x) { return call(Op::Log, {reduce_as(io, Op::ReduceSum, x)}); }

Var log_sum_exp(Expansion& io, Var x) {
  Attributes keeping = io.node().attributes;
  keeping.set({"keepdims", 1});
  // Shifting by the maximum avoids overflow, and a finite shift avoids infinity minus infinity.
  const double most = x.dtype() == DType::f64 ? std::numeric_limits<double>::max()
                                              : std::numeric_limits<float>::max();
  const Var peak = call(Op::ReduceMax, {x, io[1]}, std::move(keeping));
  const Var shift = call(Op::Clip, {peak, scalar_like(x, -most), scalar_like(x, most)});
  return log_sum(io, call(Op::Exp, {x - shift})) + reduce_as(io, Op::ReduceMax, shift);
}

using ReductionFormula = Var (*)(Expansion&, Var);

template <ReductionFormula formula>
struct Composite final : TakesAxes {
  Vars expand(Expansion& io) const override { return {formula(io, io[0])}; }
};

/// For formulas that integers lack.
template <ReductionFormula formula>
Var in_floats(Expansion& io, Var x) {
  return is_integer(x.dtype()) ? cast(formula(io, cast(x, DType::f64)), x.dtype()) : formula(io, x);
}

template <Reduction fold>
struct GlobalPool final : Operator {
  Vars expand(Expansion& io) const override {
    require(io.rank(0) >= 2, "the input should have a batch and a channel axis, but is {}",
            io.dims(0));
    const Ints axes = axes_between(2, io.rank(0));
    return {reduce(fold == Reduction::mean ? Op::ReduceMean : Op::ReduceMax, io[0], axes)};
  }
};

/// ArgMax and ArgMin. As in NumPy, NaN beats every number.
struct ArgExtreme final : Operator {
  bool largest;
  Index axis;
  bool keep_dims;
  bool last;

  explicit ArgExtreme(const Node& node)
      : largest(node.op == Op::ArgMax),
        axis(node.attributes.integer("axis", 0)),
        keep_dims(node.attributes.flag("keepdims", true)),
        last(node.attributes.flag("select_last_index")) {}

  void infer(Inference& io) const override {
    io.set_dtype(0, DType::i64);
    require_number(io.type(0).dtype);
    const int along = normalize_axis(axis, io.rank(0));
    Dims dims = reduced_dims(io.dims(0), AxisSet().set(along), keep_dims);
    require(io.dims(0)[along] != 0 || product(dims).value_or(0) == 0,
            "axis {} should have an element to choose, but is empty", along);
    io.set(0, DType::i64, std::move(dims));
  }

  /// Searches `Width` neighbouring columns at once, with no branch on the data.
  template <int Width, class T>
  void find(const T* x, Index count, Index stride, Index* out) const {
    using Place = std::conditional_t<(Width > 1), std::int32_t, Index>;
    const Index step = last ? -1 : 1;
    const Index first = last ? count - 1 : 0;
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
    largest ? search(std::less_equal()) : search(std::greater_equal());
    std::ranges::copy(places, out);
  }

  Kernel prepare(Binding& io) const override {
    const Shape x = io.shape(0);
    const int along = normalize_axis(axis, io.rank(0));
    const Index inner = element_count(x, along + 1, io.rank(0));
    return [this, dtype = io.dtype(0), outputs = io.out_size(), count = x[along],
            inner](const Frame& f) {
      f.pool.run_ranges(outputs, 4 * count, [&](Index begin, Index end, int) {
        visit_number(dtype, [&]<class T>(T) {
          constexpr int width = 16;
          for (Index i = begin; i < end;) {
            const T* start = f.in<T>(0) + i / inner * count * inner + i % inner;
            const bool wide = std::min(end - i, inner - i % inner) >= width && count <= INT32_MAX;
            wide ? find<width>(start, count, inner, f.out<Index>() + i)
                 : find<1>(start, count, inner, f.out<Index>() + i);
            i += wide ? width : 1;
          }
        });
      });
    };
  }
};

}  // namespace

Table reductions_table() {
  return {
      define<Reduce<Reduction::sum>>("ReduceSum", {1, 2}),
      define<Reduce<Reduction::mean>>("ReduceMean", {1, 2}),
      define<Reduce<Reduction::product>>("ReduceProd", {1, 2}),
      define<Reduce<Reduction::maximum>>("ReduceMax", {1, 2}),
      define<Reduce<Reduction::minimum>>("ReduceMin", {1, 2}),
      define<Composite<sum_of_magnitudes>>("ReduceL1", {1, 2}),
      define<Composite<sum_of_squares>>("ReduceSumSquare", {1, 2}),
      define<Composite<in_floats<euclidean_norm>>>("ReduceL2", {1, 2}),
      define<Composite<in_floats<log_sum>>>("ReduceLogSum", {1, 2}),
      define<Composite<in_floats<log_sum_exp>>>("ReduceLogSumExp", {1, 2}),
      define<GlobalPool<Reduction::mean>>("GlobalAveragePool", {1}),
      define<GlobalPool<Reduction::maximum>>("GlobalMaxPool", {1}),
      define<ArgExtreme>("ArgMax", {1}),
      define<ArgExtreme>("ArgMin", {1}),
  };
}

}  // namespace skerry::ops
