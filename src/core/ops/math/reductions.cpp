// Operators that reduce, search or accumulate along axes.

#include <limits>

#include "core/ops/common/gradients.h"
#include "core/ops/math/reductions.h"

namespace skerry::ops {
namespace {

Dims reduced_dims(const Dims& x, AxisSet reduced, bool keep_dims) {
  Dims result;
  result.reserve(x.size());
  for (std::size_t axis = 0; axis < x.size(); ++axis) {
    if (!reduced[axis] || keep_dims) result.push_back(reduced[axis] ? 1 : x[axis]);
  }
  return result;
}

/// For each element, the product of the others along `axes`. It divides by no zero.
Var product_of_others(Var x, const Ints& axes) {
  const Var zeros = cast(with_scalar(Op::Equal, x, 0), x.dtype());
  const Var factors = x + zeros;
  return masked(reduce(Op::ReduceProd, factors, axes) / factors,
                call(Op::Equal, {reduce(Op::ReduceSum, zeros, axes), zeros}));
}

/// `op` over the node's axes.
Var reduce_as(Expansion& io, const OpType& op, Var x) {
  return call(op, {x, io[1]}, io.attributes);
}

Var sum_of_magnitudes(Expansion& io, Var x) {
  return reduce_as(io, Op::ReduceSum, call(Op::Abs, {x}));
}
Var sum_of_squares(Expansion& io, Var x) { return reduce_as(io, Op::ReduceSum, x * x); }
Var euclidean_norm(Expansion& io, Var x) { return call(Op::Sqrt, {sum_of_squares(io, x)}); }
Var log_sum(Expansion& io, Var x) { return call(Op::Log, {reduce_as(io, Op::ReduceSum, x)}); }

Var log_sum_exp(Expansion& io, Var x) {
  Attributes keeping = io.attributes;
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
struct DerivedReduction final : Operator {
  static Vars upgrade(Expansion& io) { return Reduce::upgrade(io); }
  Vars expand(Expansion& io) const override { return {formula(io, io[0])}; }
};

/// For formulas that integers lack.
template <ReductionFormula formula>
Var in_floats(Expansion& io, Var x) {
  return is_integer(x.dtype()) ? cast(formula(io, cast(x, DType::f64)), x.dtype()) : formula(io, x);
}

template <Reduction reduction>
Vars expand_global_pool(Expansion& io) {
  require(io.rank(0) >= 2, "the input should have a batch and a channel axis, but is {}",
          io.dims(0));
  const Ints axes = axes_between(2, io.rank(0));
  return {reduce(reduction == Reduction::mean ? Op::ReduceMean : Op::ReduceMax, io[0], axes)};
}

}  // namespace

void Reduce::infer(Inference& io) const {
  const DType dtype = io.type(0).dtype;
  if (dtype != DType::boolean ||
      (reduction != Reduction::maximum && reduction != Reduction::minimum)) {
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

Vars Reduce::gradient(Backward& io) const {
  Ints listed;
  for (int axis = 0; axis < io.rank(0); ++axis) {
    if (axes(io)[axis]) listed.push_back(axis);
  }
  if (listed.empty()) return {io.gradient()};
  const auto kept = [&](Var v) { return keep_dims ? v : unsqueeze(v, listed); };
  Var g = kept(io.gradient());
  if (reduction == Reduction::product)
    return {g * product_of_others(cast(io[0], g.dtype()), listed)};
  if (reduction == Reduction::maximum || reduction == Reduction::minimum) {
    const Var hits = cast(call(Op::Equal, {io[0], kept(io.output())}), g.dtype());
    return {hits * (g / reduce(Op::ReduceSum, hits, listed))};
  }
  if (reduction == Reduction::mean) g = g / cast(count_along(io[0], listed), g.dtype());
  return {call(Op::Expand, {g, shape_of(io[0])})};
}

void ArgExtreme::infer(Inference& io) const {
  io.set_dtype(0, DType::i64);
  require_number(io.type(0).dtype);
  const int along = normalize_axis(axis, io.rank(0));
  Dims dims = reduced_dims(io.dims(0), AxisSet().set(along), keep_dims);
  require(io.dims(0)[along] != 0 || product(dims).value_or(0) == 0,
          "axis {} should have an element to choose, but is empty", along);
  io.set(0, DType::i64, std::move(dims));
}

void TopK::infer(Inference& io) const {
  io.set_dtype(0, io.type(0).dtype);
  io.set_dtype(1, DType::i64);
  require_number(io.dtype(0));
  Dims dims = io.dims(0);
  Dim& size = dims[normalize_axis(axis, io.rank(0))];
  const Dim k = count_in(io, 1);
  require(k.value_or(0) <= size.value_or(max_elements), "k is {}, but the axis has only {}", k,
          size);
  size = k;
  io.set(0, io.dtype(0), dims);
  io.set(1, DType::i64, dims);
}

Vars TopK::gradient(Backward& io) const {
  const Var positions =
      io.output(1) ? io.output(1) : io.builder.add(Op::TopK, {io[0], io[1]}, io.attributes, 2)[1];
  return {call(Op::ScatterElements, {zero_gradient(io[0]), positions, io.gradient()},
               {{"axis", axis}})};
}

void Cumulative::infer(Inference& io) const {
  io.set_like(0, 0);
  require_number(step == Step::log_sum_exp ? float_dtype(io, 0, 0) : io.dtype(0));
  axis(io);
}

Table reductions_table() {
  return {
      define<Reduce, Reduction::sum>("ReduceSum", {1, 2}),
      define<Reduce, Reduction::mean>("ReduceMean", {1, 2}),
      define<Reduce, Reduction::product>("ReduceProd", {1, 2}),
      define<Reduce, Reduction::maximum>("ReduceMax", {1, 2}),
      define<Reduce, Reduction::minimum>("ReduceMin", {1, 2}),
      define<DerivedReduction<sum_of_magnitudes>>("ReduceL1", {1, 2}),
      define<DerivedReduction<sum_of_squares>>("ReduceSumSquare", {1, 2}),
      define<DerivedReduction<in_floats<euclidean_norm>>>("ReduceL2", {1, 2}),
      define<DerivedReduction<in_floats<log_sum>>>("ReduceLogSum", {1, 2}),
      define<DerivedReduction<in_floats<log_sum_exp>>>("ReduceLogSumExp", {1, 2}),
      define<expand_global_pool<Reduction::mean>>("GlobalAveragePool", {1}),
      define<expand_global_pool<Reduction::maximum>>("GlobalMaxPool", {1}),
      define<ArgExtreme>("ArgMax", {1}),
      define<ArgExtreme>("ArgMin", {1}),
      define<TopK>("TopK", {2}),
      define<Cumulative, Cumulative::Step::sum>("CumSum", {2}),
      define<Cumulative, Cumulative::Step::product>("CumProd", {2}),
      define<Cumulative, Cumulative::Step::log_sum_exp>("LogCumSumExp", {1}),
  };
}

}  // namespace skerry::ops
