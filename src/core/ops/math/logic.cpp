// Comparisons, logic and selection.

#include <cmath>

#include "core/base/convert.h"
#include "core/ops/common/elementwise.h"
#include "core/ops/common/gradients.h"

namespace skerry::ops {
namespace {

/// A bool as it lies in memory: any byte but 0 is true.
using Flag = std::uint8_t;

/// With a loop that vectorises for each way to broadcast. Masks and one-hot codes can be large.
template <class T, class Compare>
void compare_row(const RowOperands& row) {
  const auto loop = [a = static_cast<const T*>(row.in[0]), b = static_cast<const T*>(row.in[1]),
                     out = static_cast<bool*>(row.out),
                     count = row.count](Index a_step, Index b_step) {
    for (Index i = 0; i < count; ++i) out[i] = Compare{}(a[i * a_step], b[i * b_step]);
  };
  if (row.step[1] == 0) return row.step[0] == 0 ? loop(0, 0) : loop(1, 0);
  row.step[0] == 0 ? loop(0, 1) : loop(1, 1);
}

template <class Compare>
struct Comparison final : Operator {
  void infer(Inference& io) const override {
    io.set_dtype(0, DType::boolean);
    io.common_dtype(0, 1);
    infer_broadcast(io, DType::boolean);
  }

  Kernel prepare(Binding& io) const override {
    const auto row = []<class T>(T) {
      return row_function<T, T>([](T a, T b) { return Compare{}(a, b); });
    };
    if (io.dtype(0) == DType::f32) return map_rows(io, compare_row<float, Compare>);
    if (io.dtype(0) == DType::i32) return map_rows(io, compare_row<std::int32_t, Compare>);
    if (io.dtype(0) == DType::string) return map_rows(io, row(std::string_view()));
    return map_rows(io, visit_number(io.dtype(0) == DType::boolean ? DType::u8 : io.dtype(0), row));
  }
};

template <class Connective>
struct Logic final : Operator {
  void infer(Inference& io) const override {
    infer_broadcast(io, DType::boolean);
    require(io.common_dtype(0, 1) == DType::boolean, "the inputs should be bool");
  }

  Kernel prepare(Binding& io) const override {
    return map_rows(
        io, row_function<Flag, Flag>([](Flag a, Flag b) { return Connective{}(a != 0, b != 0); }));
  }
};

struct Not final : Operator {
  Vars expand(Expansion& io) const override {
    return {call(Op::Xor, {io[0], io.builder.scalar(1, DType::boolean)})};
  }
};

/// Every float type is exact in float32, but float64.
Var comparable(Var x) { return x.dtype() == DType::f64 ? x : cast(x, DType::f32); }

struct IsNaN final : Operator {
  Vars expand(Expansion& io) const override {
    const Var x = comparable(io[0]);
    return {call(Op::Not, {call(Op::Equal, {x, x})})};
  }
};

struct IsInf final : Operator {
  Vars expand(Expansion& io) const override {
    const Var x = comparable(io[0]);
    const auto is = [&](std::string_view wanted, double infinity) {
      // Nothing equals NaN.
      return call(Op::Equal,
                  {x, scalar_like(x, io.node().attributes.flag(wanted, true) ? infinity : NAN)});
    };
    return {call(Op::Or, {is("detect_positive", INFINITY), is("detect_negative", -INFINITY)})};
  }
};

struct Where final : Operator {
  void infer(Inference& io) const override {
    infer_broadcast(io, io.common_dtype(1, 2));
    require(io.dtype(0) == DType::boolean, "the condition should be bool, but is {}", io.dtype(0));
  }

  Kernel prepare(Binding& io) const override {
    return map_rows(
        io, visit_width(io.dtype(1), []<class T>(T) {
          return row_function<Flag, T, T>([](Flag which, T a, T b) { return which != 0 ? a : b; });
        }));
  }

  Vars gradient(Backward& io) const override {
    return {{}, masked(io.gradient(), io[0]), masked(io.gradient(), call(Op::Not, {io[0]}))};
  }
};

}  // namespace

Table logic_table() {
  return {
      define<Comparison<std::equal_to<>>>("Equal", {2}, elementwise),
      define<Comparison<std::greater<>>>("Greater", {2}, elementwise),
      define<Comparison<std::greater_equal<>>>("GreaterOrEqual", {2}, elementwise),
      define<Comparison<std::less<>>>("Less", {2}, elementwise),
      define<Comparison<std::less_equal<>>>("LessOrEqual", {2}, elementwise),
      define<Logic<std::logical_and<>>>("And", {2}, elementwise),
      define<Logic<std::logical_or<>>>("Or", {2}, elementwise),
      define<Logic<std::not_equal_to<>>>("Xor", {2}, elementwise),
      define<Not>("Not", {1}),
      define<IsNaN>("IsNaN", {1}),
      define<IsInf>("IsInf", {1}),
      define<Where>("Where", {3}, elementwise | keeps_half),
  };
}

}  // namespace skerry::ops
