#include "core/ops/common/gradients.h"

namespace skerry::ops {

Var sum_to(Var gradient, Var x) {
  const Dims& from = gradient.dims();
  const Dims& to = x.dims();
  const int extra = gradient.rank() - x.rank();
  Ints axes = axes_between(0, extra);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (to[axis] == 1 && from[axis + extra] != 1) axes.push_back(axis + extra);
    // An open size could be 1 in one run, and not in the next.
    if (!to[axis].known() && to[axis] != from[axis + extra])
      return emit(SumTo{}, {gradient, shape_of(x)});
  }
  if (axes.empty()) return gradient;
  return squeeze(reduce(Op::ReduceSum, gradient, axes), axes_between(0, extra));
}

Var gate(Var gradient, Var x, float low, float high) {
  const Var above = with_scalar(Op::Greater, x, low);
  if (high == std::numeric_limits<float>::infinity()) return masked(gradient, above);
  return masked(gradient, call(Op::And, {above, with_scalar(Op::Less, x, high)}));
}

Var masked(Var gradient, Var condition) {
  return call(Op::Where, {condition, gradient, scalar_like(gradient, 0)});
}

Var count_along(Var x, const Ints& axes) {
  Var count = x.builder->scalar(1, DType::i64);
  for (const Index axis : axes) count = count * size_along(x, static_cast<int>(axis));
  return count;
}

Var zero_gradient(Var x) {
  const DType dtype = is_float(x.dtype()) ? x.dtype() : DType::f32;
  return call(Op::Expand, {x.builder->scalar(0, dtype), shape_of(x)});
}

Var scattered(Var gradient, Var positions, Var x) {
  const Var flat =
      call(Op::ScatterElements,
           {reshape(zero_gradient(x), {-1}), reshape(positions, {-1}), reshape(gradient, {-1})},
           {{"reduction", "add"}});
  return reshape_like(flat, x);
}

Vars gradient_of_picks(Backward& io) {
  Vars inputs = {reshape_like(count_to(call(Op::Size, {io[0]})), io[0])};
  for (int i = 1; i < io.inputs(); ++i) inputs.push_back(io[i]);
  return {scattered(io.gradient(), call(io.node().op, inputs, io.attributes), io[0])};
}

}  // namespace skerry::ops
