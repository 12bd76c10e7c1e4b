// Arithmetic on two or more tensors, with broadcasting. Integers wrap around.

#include "core/base/math/combine.h"
#include "core/ops/common/gradients.h"
#include "core/ops/math/elementwise.h"

namespace skerry::ops {
namespace {

Dim combine_dims(Arithmetic op, Dim a, Dim b) {
  if (a.known() && b.known() && b != 0) return combine(op, a.value(), b.value());
  if (op == Arithmetic::add) return a + b;
  if (op == Arithmetic::multiply) return a * b;
  return (op == Arithmetic::subtract && b == 0) || (op == Arithmetic::divide && b == 1) ? a : Dim();
}

Var chain(const OpType& op, const Expansion& io) {
  Var result = io[0];
  for (int i = 1; i < io.inputs(); ++i) {
    require(io.has(i), "input {} is missing", i);
    result = call(op, {result, io[i]});
  }
  return result;
}

Vars expand_sum(Expansion& io) { return {chain(Op::Add, io)}; }

Vars expand_mean(Expansion& io) { return {chain(Op::Add, io) / io.inputs()}; }

}  // namespace

Vars Binary::upgrade(Expansion& io) {
  const bool is_chain = io.inputs() != 2 && io.node().op.is_any_of({Op::Max, Op::Min});
  return is_chain ? Vars{chain(io.node().op, io)} : Vars();
}

void Binary::infer(Inference& io) const {
  infer_broadcast(io, io.common_dtype(0, io.inputs() - 1));
  if (io.inputs() != 2 || io.tracked(0) == nullptr || io.tracked(1) == nullptr) return;
  const Dims& a = *io.tracked(0);
  const Dims& b = *io.tracked(1);
  if (a.empty() || b.empty() || (a.size() > 1 && b.size() > 1 && io.dims(0) != io.dims(1))) return;
  Dims result(std::max(a.size(), b.size()));
  for (std::size_t i = 0; i < result.size(); ++i)
    result[i] = combine_dims(op, a[i % a.size()], b[i % b.size()]);
  io.track(std::move(result));
}

Vars Binary::gradient(Backward& io) const {
  const Var g = io.gradient();
  const Var a = cast(io[0], g.dtype());
  const Var b = cast(io[1], g.dtype());
  switch (op) {
    case Arithmetic::add: return {g, g};
    case Arithmetic::subtract: return {g, 0.0 - g};
    case Arithmetic::multiply: return {g * b, g * a};
    case Arithmetic::divide: return {g / b, 0.0 - g / b * cast(io.output(), g.dtype())};
    case Arithmetic::prelu:
      return {gate(g, a, 0) + (g - gate(g, a, 0)) * b, (g - gate(g, a, 0)) * a};
    default: break;
  }
  // At a tie each gets half, as in PyTorch.
  const Var lead = call(Op::Sign, {op == Arithmetic::maximum ? a - b : b - a}) * 0.5;
  return {g * (lead + 0.5), g * (0.5 - lead)};
}

Vars Pow::gradient(Backward& io) const {
  const Var x = io[0];
  const Var power = cast(io[1], x.dtype());
  const auto unless_zero = [](Var gradient, Var v) {
    return masked(gradient, call(Op::Not, {with_scalar(Op::Equal, v, 0)}));
  };
  // As for Sqrt, a slope that is infinite at 0 is taken as 0.
  const Var is_steep =
      call(Op::And, {with_scalar(Op::Equal, x, 0), call(Op::Less, {power, scalar_like(x, 1)})});
  const Var of_base = unless_zero(io.gradient() * power * call(Op::Pow, {x, power - 1}), power);
  return {masked(of_base, call(Op::Not, {is_steep})),
          unless_zero(io.gradient() * io.output() * call(Op::Log, {x}), x)};
}

Table arithmetic_table() {
  return {
      define<Binary, Arithmetic::add>("Add", {2}, elementwise),
      define<Binary, Arithmetic::subtract>("Sub", {2}, elementwise),
      define<Binary, Arithmetic::multiply>("Mul", {2}, elementwise),
      define<Binary, Arithmetic::divide>("Div", {2}, elementwise),
      define<Binary, Arithmetic::prelu>("PRelu", {2}, elementwise),
      define<Binary, Arithmetic::maximum>("Max", {2}, elementwise),
      define<Binary, Arithmetic::minimum>("Min", {2}, elementwise),
      define<expand_sum>("Sum", {1, any_number}),
      define<expand_mean>("Mean", {1, any_number}),
      define<Pow>("Pow", {2}, elementwise),
      define<Mod>("Mod", {2}, elementwise),
  };
}

}  // namespace skerry::ops
