// Functions of one number.

#include "core/ops/math/elementwise.h"

namespace skerry::ops {
namespace {

/// The derivative at `x`, where the function is `y`. None for a step function.
Var derivative(Op kind, Var x, Var y) {
  const auto inverse_root = [](Var v) { return 1.0 / call(Op::Sqrt, {v}); };
  switch (kind) {
    case Op::Neg: return scalar_like(x, -1);
    case Op::Abs: return call(Op::Sign, {x});
    case Op::Log: return 1.0 / x;
    case Op::Log1p: return 1.0 / (x + 1);
    case Op::Expm1: return y + 1;
    case Op::Sin: return call(Op::Cos, {x});
    case Op::Cos: return 0.0 - call(Op::Sin, {x});
    case Op::Tan: return y * y + 1;
    case Op::Asin: return inverse_root(1.0 - x * x);
    case Op::Acos: return 0.0 - inverse_root(1.0 - x * x);
    case Op::Atan: return 1.0 / (x * x + 1);
    case Op::Sinh: return call(Op::Cosh, {x});
    case Op::Cosh: return call(Op::Sinh, {x});
    case Op::Asinh: return inverse_root(x * x + 1);
    case Op::Acosh: return inverse_root(x * x - 1);
    case Op::Atanh: return 1.0 / (1.0 - x * x);
    default: return {};
  }
}

Vars expand_reciprocal(Expansion& io) { return {1.0 / io[0]}; }

}  // namespace

Vars Unary::gradient(Backward& io) const {
  const Var factor = derivative(io.node().op.kind(), io[0], io.output());
  return {factor ? io.gradient() * factor : Var()};
}

Table functions_table() {
  Table table = {define<expand_reciprocal>("Reciprocal", {1})};
  for (const char* name :
       {"Neg", "Abs", "Sign", "Ceil", "Floor", "Round", "Log",  "Log1p", "Expm1", "Sin",
        "Cos", "Tan", "Asin", "Acos", "Atan",  "Sinh",  "Cosh", "Asinh", "Acosh", "Atanh"}) {
    table.push_back(define<Unary>(name, {1}, elementwise));
  }
  return table;
}

}  // namespace skerry::ops
