// Comparisons, selection, and logic on bools and on bits.

#include <algorithm>
#include <cmath>

#include "core/ops/common/gradients.h"
#include "core/ops/math/elementwise.h"

namespace skerry::ops {
namespace {

Vars expand_not(Expansion& io) {
  return {call(Op::Xor, {io[0], io.builder.scalar(1, DType::boolean)})};
}

/// Every float type is exact in float32, but float64.
Var comparable(Var x) { return x.dtype() == DType::f64 ? x : cast(x, DType::f32); }

Vars expand_is_nan(Expansion& io) {
  const Var x = comparable(io[0]);
  return {call(Op::Not, {call(Op::Equal, {x, x})})};
}

Vars expand_is_inf(Expansion& io) {
  const Var x = comparable(io[0]);
  const auto is = [&](std::string_view wanted, double infinity) {
    // Nothing equals NaN.
    return call(Op::Equal, {x, scalar_like(x, io.attributes.flag(wanted, true) ? infinity : NAN)});
  };
  return {call(Op::Or, {is("detect_positive", INFINITY), is("detect_negative", -INFINITY)})};
}

Vars expand_bitwise_not(Expansion& io) {
  visit_integer(io.dtype(0), [](auto) {});
  Tensor ones(io.dtype(0), {});
  std::fill_n(ones.bytes(), ones.byte_size(), std::byte{0xff});
  return {call(Op::BitwiseXor, {io[0], io.builder.constant(ones)})};
}

}  // namespace

Vars Where::gradient(Backward& io) const {
  return {{}, masked(io.gradient(), io[0]), masked(io.gradient(), call(Op::Not, {io[0]}))};
}

Table logic_table() {
  return {
      define<Comparison>("Equal", {2}, elementwise),
      define<Comparison>("Greater", {2}, elementwise),
      define<Comparison>("GreaterOrEqual", {2}, elementwise),
      define<Comparison>("Less", {2}, elementwise),
      define<Comparison>("LessOrEqual", {2}, elementwise),
      define<Logic>("And", {2}, elementwise),
      define<Logic>("Or", {2}, elementwise),
      define<Logic>("Xor", {2}, elementwise),
      define<expand_not>("Not", {1}),
      define<expand_is_nan>("IsNaN", {1}),
      define<expand_is_inf>("IsInf", {1}),
      define<Where>("Where", {3}, elementwise | keeps_half),
      define<Bitwise>("BitwiseAnd", {2}, elementwise),
      define<Bitwise>("BitwiseOr", {2}, elementwise),
      define<Bitwise>("BitwiseXor", {2}, elementwise),
      define<expand_bitwise_not>("BitwiseNot", {1}),
      define<Bitwise>("BitShift", {2}, elementwise),
      define<BitCast>("BitCast", {1}, keeps_half),
  };
}

}  // namespace skerry::ops
