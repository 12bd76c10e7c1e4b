// Arithmetic on two or more tensors, with broadcasting. Integers wrap around.

#include <cmath>

#include "core/base/convert.h"
#include "core/ops/common/elementwise.h"
#include "core/ops/common/gradients.h"

namespace skerry::ops {
namespace {

/// A type in which overflow is defined.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

template <Arithmetic op, class T>
T combine(T a, T b) {
  const auto x = numeric_cast<Wrapping<T>>(a);
  const auto y = numeric_cast<Wrapping<T>>(b);
  if constexpr (op == Arithmetic::add) return static_cast<T>(x + y);
  if constexpr (op == Arithmetic::subtract) return static_cast<T>(x - y);
  if constexpr (op == Arithmetic::multiply) return static_cast<T>(x * y);
  if constexpr (op == Arithmetic::maximum) return a > b || std::isnan(a) ? a : b;
  if constexpr (op == Arithmetic::minimum) return a < b || std::isnan(a) ? a : b;
  if constexpr (op == Arithmetic::prelu) return a > 0 ? a : static_cast<T>(x * y);
  if constexpr (std::is_integral_v<T>) {
    require(b != 0, "it divides an integer by zero");
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return static_cast<T>(0 - x);
  }
  return static_cast<T>(a / b);
}

template <Arithmetic op>
Dim combine_dims(Dim a, Dim b) {
  if (a.known() && b.known() && b != 0) return combine<op>(a.value(), b.value());
  if (op == Arithmetic::add) return a + b;
  if (op == Arithmetic::multiply) return a * b;
  return (op == Arithmetic::subtract && b == 0) || (op == Arithmetic::divide && b == 1) ? a : Dim();
}

template <Arithmetic op>
struct Binary : Operator {
  void infer(Inference& io) const override {
    infer_broadcast(io, io.common_dtype(0, io.inputs() - 1));
    if (io.inputs() != 2 || io.tracked(0) == nullptr || io.tracked(1) == nullptr) return;
    const Dims& a = *io.tracked(0);
    const Dims& b = *io.tracked(1);
    if (a.empty() || b.empty() || (a.size() > 1 && b.size() > 1 && io.dims(0) != io.dims(1)))
      return;
    Dims result(std::max(a.size(), b.size()));
    for (std::size_t i = 0; i < result.size(); ++i)
      result[i] = combine_dims<op>(a[i % a.size()], b[i % b.size()]);
    io.track(std::move(result));
  }

  Kernel prepare(Binding& io) const override {
    if (io.dtype(0) == DType::f32) return arithmetic_kernel(io, op);
    return map_rows(io, visit_number(io.dtype(0), []<class T>(T) {
                      return row_function<T, T>([](T a, T b) { return combine<op>(a, b); });
                    }));
  }

  Vars gradient(Backward& io) const override {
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
};

Var chain(const OpType& op, const Expansion& io) {
  Var result = io[0];
  for (int i = 1; i < io.inputs(); ++i) {
    require(io.has(i), "input {} is missing", i);
    result = call(op, {result, io[i]});
  }
  return result;
}

template <Arithmetic op>
struct Extreme final : Binary<op> {
  static Vars upgrade(Expansion& io) {
    return io.inputs() == 2 ? Vars() : Vars{chain(io.node().op, io)};
  }
};

struct Sum final : Operator {
  Vars expand(Expansion& io) const override { return {chain(Op::Add, io)}; }
};

struct Mean final : Operator {
  Vars expand(Expansion& io) const override { return {chain(Op::Add, io) / io.inputs()}; }
};

template <class T>
T whole_power(T base, Index exponent) {
  if (exponent < 0) {
    const bool is_unit = base == 1 || (std::is_signed_v<T> && base == static_cast<T>(-1));
    return !is_unit ? 0 : exponent % 2 == 0 ? 1 : base;
  }
  T result = 1;
  for (; exponent > 0; exponent /= 2, base = combine<Arithmetic::multiply>(base, base)) {
    if (exponent % 2 == 1) result = combine<Arithmetic::multiply>(result, base);
  }
  return result;
}

struct Pow final : Operator {
  /// Leaves few pairs of types: the exponent becomes the base's type, int64 or float64.
  static Vars upgrade(Expansion& io) {
    const DType wide = is_integer(io.dtype(0)) && is_integer(io.dtype(1)) ? DType::i64 : DType::f64;
    if (io.dtype(1) == wide || (io.dtype(1) == io.dtype(0) && is_float(io.dtype(0)))) return {};
    return {call(Op::Pow, {io[0], cast(io[1], wide)})};
  }

  void infer(Inference& io) const override { infer_broadcast(io, io.dtype(0)); }

  Kernel prepare(Binding& io) const override {
    const DType exponent = io.dtype(1);
    return map_rows(
        io, visit_among<float, double, std::int32_t, Index>(io.dtype(0), [&]<class T>(T) {
          if constexpr (std::is_integral_v<T>) {
            if (exponent == DType::i64)
              return row_function<T, Index>([](T x, Index y) { return whole_power(x, y); });
          } else if (exponent == dtype_of<T>) {
            return row_function<T, T>([](T x, T y) { return std::pow(x, y); });
          }
          return row_function<T, double>(
              [](T x, double y) { return numeric_cast<T>(std::pow(x, y)); });
        }));
  }

  Vars gradient(Backward& io) const override {
    const Var x = io[0];
    const Var power = cast(io[1], x.dtype());
    const auto unless_zero = [](Var gradient, Var v) {
      return masked(gradient, call(Op::Not, {call(Op::Equal, {v, scalar_like(v, 0)})}));
    };
    // As for Sqrt, a slope that is infinite at 0 is taken as 0.
    const Var is_steep = call(Op::And, {call(Op::Equal, {x, scalar_like(x, 0)}),
                                        call(Op::Less, {power, scalar_like(x, 1)})});
    const Var of_base = unless_zero(io.gradient() * power * call(Op::Pow, {x, power - 1}), power);
    return {masked(of_base, call(Op::Not, {is_steep})),
            unless_zero(io.gradient() * io.output() * call(Op::Log, {x}), x)};
  }
};

/// With the sign of the dividend, as in C; or with that of the divisor, as in Python.
template <bool like_c, class T>
T modulo(T a, T b) {
  T rest = 0;
  if constexpr (std::is_integral_v<T>) {
    rest = combine<Arithmetic::subtract>(
        a, combine<Arithmetic::multiply>(combine<Arithmetic::divide>(a, b), b));
  } else {
    rest = std::fmod(a, b);
    if (!like_c && rest == 0) return std::copysign(rest, b);
  }
  return !like_c && rest != 0 && (rest > 0) != (b > 0) ? static_cast<T>(rest + b) : rest;
}

struct Mod final : Operator {
  bool like_c;

  explicit Mod(const Attributes& a) : like_c(a.flag("fmod")) {}

  void infer(Inference& io) const override { infer_broadcast(io, io.common_dtype(0, 1)); }

  Kernel prepare(Binding& io) const override {
    return map_rows(io, visit_number(io.dtype(0), [&]<class T>(T) {
                      return like_c
                                 ? row_function<T, T>([](T a, T b) { return modulo<true>(a, b); })
                                 : row_function<T, T>([](T a, T b) { return modulo<false>(a, b); });
                    }));
  }
};

}  // namespace

Table arithmetic_table() {
  return {
      define<Binary<Arithmetic::add>>("Add", {2}, elementwise),
      define<Binary<Arithmetic::subtract>>("Sub", {2}, elementwise),
      define<Binary<Arithmetic::multiply>>("Mul", {2}, elementwise),
      define<Binary<Arithmetic::divide>>("Div", {2}, elementwise),
      define<Binary<Arithmetic::prelu>>("PRelu", {2}, elementwise),
      define<Extreme<Arithmetic::maximum>>("Max", {2}, elementwise),
      define<Extreme<Arithmetic::minimum>>("Min", {2}, elementwise),
      define<Sum>("Sum", {1, any_number}),
      define<Mean>("Mean", {1, any_number}),
      define<Pow>("Pow", {2}, elementwise),
      define<Mod>("Mod", {2}, elementwise),
  };
}

}  // namespace skerry::ops
