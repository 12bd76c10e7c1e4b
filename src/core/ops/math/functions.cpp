// Functions of one number.

#include <cmath>

#include "core/ops/common/elementwise.h"

namespace skerry::ops {
namespace {

/// `slope(x, y)` is the derivative.
template <auto f, auto slope, bool takes_integers = false>
struct Function final : Operator {
  void infer(Inference& io) const override { io.set_like(0, 0); }

  Kernel prepare(Binding& io) const override {
    const auto row = []<class T>(T) {
      return row_function<T>([](T x) { return static_cast<T>(f(x)); });
    };
    if constexpr (takes_integers) return map_rows(io, visit_number(io.dtype(0), row));
    return map_rows(io, visit_float(io.dtype(0), row));
  }

  Vars gradient(Backward& io) const override {
    const Var factor = slope(io[0], io.output());
    return {factor ? io.gradient() * factor : Var()};
  }
};

template <class F, class Slope>
Definition on_floats(std::string_view name, F /*f*/, Slope /*slope*/) {
  return define<Function<F{}, Slope{}>>(name, {1}, elementwise);
}

template <class F, class Slope>
Definition on_numbers(std::string_view name, F /*f*/, Slope /*slope*/) {
  return define<Function<F{}, Slope{}, true>>(name, {1}, elementwise);
}

constexpr auto flat = [](Var, Var) { return Var(); };

Var inverse_root(Var x) { return 1.0 / call(Op::Sqrt, {x}); }

template <class T>
T negated(T x) {
  if constexpr (std::is_integral_v<T>)
    return static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(x));
  return -x;
}

struct Reciprocal final : Operator {
  Vars expand(Expansion& io) const override { return {1.0 / io[0]}; }
};

}  // namespace

Table functions_table() {
  return {
      on_numbers(
          "Neg", [](auto x) { return negated(x); }, [](Var x, Var) { return scalar_like(x, -1); }),
      on_numbers(
          "Abs", [](auto x) { return std::signbit(x) ? negated(x) : x; },
          [](Var x, Var) { return call(Op::Sign, {x}); }),
      on_numbers(
          "Sign", []<class T>(T x) { return x > 0     ? T{1}
                                            : x < T{} ? static_cast<T>(-1)
                                                      : x; },
          flat),
      on_floats(
          "Ceil", [](auto x) { return std::ceil(x); }, flat),
      on_floats(
          "Floor", [](auto x) { return std::floor(x); }, flat),
      on_floats(
          "Round", [](auto x) { return std::nearbyint(x); }, flat),
      on_floats(
          "Log", [](auto x) { return std::log(x); }, [](Var x, Var) { return 1.0 / x; }),
      on_floats(
          "Log1p", [](auto x) { return std::log1p(x); }, [](Var x, Var) { return 1.0 / (x + 1); }),
      on_floats(
          "Expm1", [](auto x) { return std::expm1(x); }, [](Var, Var y) { return y + 1; }),
      on_floats(
          "Sin", [](auto x) { return std::sin(x); }, [](Var x, Var) { return call(Op::Cos, {x}); }),
      on_floats(
          "Cos", [](auto x) { return std::cos(x); },
          [](Var x, Var) { return 0.0 - call(Op::Sin, {x}); }),
      on_floats(
          "Tan", [](auto x) { return std::tan(x); }, [](Var, Var y) { return y * y + 1; }),
      on_floats(
          "Asin", [](auto x) { return std::asin(x); },
          [](Var x, Var) { return inverse_root(1.0 - x * x); }),
      on_floats(
          "Acos", [](auto x) { return std::acos(x); },
          [](Var x, Var) { return 0.0 - inverse_root(1.0 - x * x); }),
      on_floats(
          "Atan", [](auto x) { return std::atan(x); },
          [](Var x, Var) { return 1.0 / (x * x + 1); }),
      on_floats(
          "Sinh", [](auto x) { return std::sinh(x); },
          [](Var x, Var) { return call(Op::Cosh, {x}); }),
      on_floats(
          "Cosh", [](auto x) { return std::cosh(x); },
          [](Var x, Var) { return call(Op::Sinh, {x}); }),
      on_floats(
          "Asinh", [](auto x) { return std::asinh(x); },
          [](Var x, Var) { return inverse_root(x * x + 1); }),
      on_floats(
          "Acosh", [](auto x) { return std::acosh(x); },
          [](Var x, Var) { return inverse_root(x * x - 1); }),
      on_floats(
          "Atanh", [](auto x) { return std::atanh(x); },
          [](Var x, Var) { return 1.0 / (1.0 - x * x); }),
      define<Reciprocal>("Reciprocal", {1}),
  };
}

}  // namespace skerry::ops
