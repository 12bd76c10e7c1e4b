// Expressions, and the elementwise operators that are no part of one: those on integers and bools.

#include "core/ops/math/elementwise.h"

#include "backends/gpu/bind/expression/epilogue.h"
#include "backends/gpu/bind/expression/numbers.h"
#include "backends/gpu/bind/expression/reduction.h"
#include "core/base/math/combine.h"

namespace skerry::gpu {
namespace {

using ops::Expression;

Launch map_launch(Binding& io, Formula formula, std::span<const ShapedOperand> inputs) {
  for (int i = 0; i < io.inputs(); ++i) {
    if (io.has(i) && size_of(io.dtype(i)) == size_of(io.out_dtype())) io.allow_overwrite(i);
  }
  io.describe("elementwise");
  return formula_launch(inputs, io.out_shape(), {std::move(formula), io.out()});
}

/// `source` is an expression of the inputs, which is converted to the output's type. It may use
/// integers.glsl and halves.glsl, and call the `wide_type` of the input `WIDE`.
Launch map_launch(Binding& io, std::string_view source, std::span<const ShapedOperand> inputs) {
  Formula formula = returning(format("y0_type({})", source));
  formula.type = "y0_type";
  formula.prelude = "#include \"integers.glsl\"\n#include \"halves.glsl\"\n";
  return map_launch(io, std::move(formula), inputs).define("WIDE", wide_type(io.dtype(0)));
}

Kernel map_inputs(Binding& io, std::string_view source) {
  return io.kernel(map_launch(io, source, shaped_inputs(io)));
}

/// The node as the only step of an expression.
Kernel map_as_step(Binding& io, const Activation& activation = {}) {
  Expression expression;
  Expression::Step step = {.op = io.node().op.kind(), .activation = activation};
  for (int i = 0; i < io.inputs(); ++i) {
    expression.steps.push_back({.input = i});
    step.arguments.push_back(i);
  }
  expression.steps.push_back(std::move(step));
  const std::vector<ShapedOperand> inputs = shaped_inputs(io);
  return io.kernel(map_launch(io, formula_of(expression, inputs), inputs));
}

/// `call` divides by `WIDE(x1)`, unless that is 0, which is a fault.
Kernel map_division(Binding& io, std::string_view call) {
  const std::string source =
      format("x1 != WIDE(0) ? {} : (report_fault(int64_t(0)), WIDE(0))", call);
  return io.kernel(map_launch(io, source, shaped_inputs(io)).on_fault([](Index divisor) {
    combine(Arithmetic::divide, Index{1}, divisor);
  }));
}

bool is_real(const ops::Operands& io) { return io.dtype(0) == DType::f32; }

Kernel bind(const Expression& expression, Binding& io) {
  const std::vector<ShapedOperand> inputs = shaped_inputs(io);
  Formula formula = formula_of(expression, inputs);
  if (!expression.reduction) return io.kernel(map_launch(io, std::move(formula), inputs));
  io.describe("reduce");
  const ReducedShape shape(to_shape(ops::broadcast_inputs(io, {}, 0, io.inputs())),
                           expression.reduction->axes);
  return io.kernel(reduction_launches(io, {expression.reduction->op, std::move(formula), inputs},
                                      shape, io.out()));
}

Kernel bind(const ops::Activate& op, Binding& io) {
  return is_real(io) ? map_as_step(io, op.f)
                     : map_inputs(io, "WIDE(x0) > WIDE(0) ? WIDE(x0) : WIDE(0)");
}

Kernel bind(const ops::Clip& /*op*/, Binding& io) {
  std::vector<ShapedOperand> inputs = {{io.in(0), io.shape(0)}};
  std::string source = "x0";
  for (const int i : {1, 2}) {
    if (!io.has(i)) continue;
    source = format("({0} {1} x{2} ? x{2} : {0})", source, i == 1 ? '<' : '>', inputs.size());
    inputs.push_back({io.in(i), {}});
  }
  return io.kernel(map_launch(io, source, inputs));
}

Kernel bind(const ops::Unary& /*op*/, Binding& io) {
  if (is_real(io)) return map_as_step(io);
  if (io.node().op == Op::Sign)
    return map_inputs(io, "int(WIDE(x0) > WIDE(0)) - int(WIDE(x0) < WIDE(0))");
  return map_inputs(io, format("negated_if({}, uint64_t(x0))",
                               io.node().op == Op::Neg ? "true" : "WIDE(x0) < WIDE(0)"));
}

// Unsigned arithmetic wraps around in both languages, and compilers narrow it again.
Kernel bind(const ops::Binary& binary, Binding& io) {
  if (is_real(io)) return map_as_step(io);
  switch (binary.op) {
    case Arithmetic::add: return map_inputs(io, "uint64_t(x0) + uint64_t(x1)");
    case Arithmetic::subtract: return map_inputs(io, "uint64_t(x0) - uint64_t(x1)");
    case Arithmetic::multiply: return map_inputs(io, "uint64_t(x0) * uint64_t(x1)");
    case Arithmetic::maximum: return map_inputs(io, "x0 > x1 ? x0 : x1");
    case Arithmetic::minimum: return map_inputs(io, "x0 < x1 ? x0 : x1");
    case Arithmetic::prelu:
      return map_inputs(io, "uint64_t(x0) * (WIDE(x0) < WIDE(0) ? uint64_t(x1) : uint64_t(1))");
    case Arithmetic::divide: break;
  }
  return map_division(io, "whole_quotient(WIDE(x0), WIDE(x1))");
}

/// An exponent of another type than its base arrives as float64. This gives it, if it is one
/// constant that float32 holds.
std::optional<float> narrow_exponent(const ops::Operands& io) {
  const Tensor* exponent = io.find_value(1);
  if (exponent == nullptr || exponent->size() != 1) return {};
  const auto narrow = static_cast<float>(io.real(1));
  return narrow == io.real(1) ? std::optional(narrow) : std::nullopt;
}

Kernel bind(const ops::Pow& /*op*/, Binding& io) {
  if (!is_real(io)) return map_inputs(io, "whole_power(int64_t(x0), x1)");
  if (io.dtype(1) == DType::f32) return map_as_step(io);
  const ShapedOperand base = {io.in(0), io.shape(0)};
  return io.kernel(
      map_launch(io, format("pow_f32(x0, {})", float_literal(*narrow_exponent(io))), {&base, 1}));
}

Kernel bind(const ops::Mod& op, Binding& io) {
  if (is_real(io)) return map_inputs(io, format("remainder_f32(x0, x1, {})", op.like_c));
  return map_division(io, format("whole_remainder(WIDE(x0), WIDE(x1), {})", op.like_c));
}

Kernel bind(const ops::Comparison& /*op*/, Binding& io) {
  return map_inputs(io, format("x0 {} x1", comparison_symbol(io.node().op.kind())));
}

Kernel bind(const ops::Logic& /*op*/, Binding& io) {
  const OpType& op = io.node().op;
  return map_inputs(io, format("(x0 != 0u) {} (x1 != 0u)", op == Op::And  ? "&&"
                                                           : op == Op::Or ? "||"
                                                                          : "!="));
}

Kernel bind(const ops::Where& /*op*/, Binding& io) { return map_inputs(io, "x0 != 0u ? x1 : x2"); }

// In 64 bits, a shift past the end of a narrower type already leaves only copies of the sign.
Kernel bind(const ops::Bitwise& bitwise, Binding& io) {
  const OpType& op = io.node().op;
  if (op != Op::BitShift)
    return map_inputs(io, op == Op::BitwiseAnd  ? "x0 & x1"
                          : op == Op::BitwiseOr ? "x0 | x1"
                                                : "x0 ^ x1");
  return map_inputs(
      io, bitwise.shifts_left
              ? "uint64_t(x1) < uint64_t(64) ? uint64_t(x0) << int(x1) : uint64_t(0)"
              : "uint64_t(x1) < uint64_t(64) ? WIDE(x0) >> int(x1) : WIDE(x0) >> 63 >> 1");
}

Kernel bind(const ops::BitCast& op, Binding& io) {
  if (op.to != DType::boolean) return io.view();
  const ShapedOperand bytes = {io.in(0).as(DType::u8), io.shape(0)};
  return io.kernel(map_launch(io, "x0 != 0u", {&bytes, 1}));
}

Kernel bind(const ops::Cast& op, Binding& io) {
  const DType from = io.dtype(0);
  if (from == op.to) return io.view();
  const std::string x = from == DType::f16    ? "f16_to_f32(x0)"
                        : from == DType::bf16 ? "bf16_to_f32(x0)"
                                              : "x0";
  if (op.to == DType::boolean)
    return map_inputs(io, is_float(from) ? format("!is_zero_f32({})", x) : "x0 != WIDE(0)");
  if (is_half(op.to)) {
    return map_inputs(io, format("f32_to_{}({})", op.to == DType::f16 ? "f16" : "bf16",
                                 is_float(from) ? x : "rounded_to_odd(WIDE(x0))"));
  }
  if (!is_float(from) || op.to == DType::f32) return map_inputs(io, x);
  const auto [least, most] = bounds_of(op.to);
  return map_inputs(io, format("saturated({}, {}, {})", x, least, most));
}

/// Where the CPU refuses a type, the node stays there, so that it gets that error.
std::string objection_unless(bool takes_integers, const ops::Operands& io) {
  return takes_integers && is_whole(io.dtype(0)) ? "" : float32_objection(io);
}

std::string moved_type_objection(DType dtype) {
  return is_half(dtype) ? "" : number_objection(dtype);
}

template <class T>
std::string needs_arithmetic(const T& /*op*/, const ops::Operands& io) {
  return objection_unless(true, io);
}

std::string object_to_activation(const ops::Activate& op, const ops::Operands& io) {
  return objection_unless(op.f.kind == Activation::Kind::clamp, io);
}

std::string object_to_function(const ops::Unary& /*op*/, const ops::Operands& io) {
  return objection_unless(io.node().op.is_any_of({Op::Neg, Op::Abs, Op::Sign}), io);
}

std::string object_to_power(const ops::Pow& /*op*/, const ops::Operands& io) {
  if (io.dtype(1) == DType::f64 && !(is_real(io) && narrow_exponent(io)))
    return "it computes in float64";
  return objection_unless(io.dtype(0) == DType::i32 || io.dtype(0) == DType::i64, io);
}

std::string object_to_selection(const ops::Where& /*op*/, const ops::Operands& io) {
  return moved_type_objection(io.dtype(1));
}

std::string object_to_cast(const ops::Cast& op, const ops::Operands& io) {
  const std::string objection = moved_type_objection(io.dtype(0));
  return objection.empty() ? moved_type_objection(op.to) : objection;
}

}  // namespace

Binders elementwise_binders() {
  return {binder<Expression, bind, takes_any>(),
          binder<ops::Activate, bind, object_to_activation>(),
          binder<ops::Clip, bind, needs_arithmetic>(),
          binder<ops::Unary, bind, object_to_function>(),
          binder<ops::Binary, bind, needs_arithmetic>(),
          binder<ops::Pow, bind, object_to_power>(),
          binder<ops::Mod, bind, needs_arithmetic>(),
          binder<ops::Comparison, bind, needs_numbers>(),
          binder<ops::Logic, bind, takes_any>(),
          binder<ops::Where, bind, object_to_selection>(),
          binder<ops::Bitwise, bind, needs_arithmetic>(),
          binder<ops::BitCast, bind, takes_any>(),
          binder<ops::Cast, bind, object_to_cast>()};
}

}  // namespace skerry::gpu
