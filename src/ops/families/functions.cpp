// Functions of one number.

#include <cmath>

#include "ops/elementwise.h"

namespace skerry::ops {
namespace {

template <auto f, bool takes_integers = false>
struct Function final : Operator {
  void infer(Inference& io) const override { io.set_like(0, 0); }

  Kernel prepare(Binding& io) const override {
    const auto row = []<class T>(T) {
      return row_function<T>([](T x) { return static_cast<T>(f(x)); });
    };
    if constexpr (takes_integers) return map_rows(io, visit_number(io.dtype(0), row));
    return map_rows(io, visit_float(io.dtype(0), row));
  }
};

template <class F>
Definition on_floats(std::string_view name, F /*f*/) {
  return define<Function<F{}>>(name, {1}, elementwise);
}

template <class F>
Definition on_numbers(std::string_view name, F /*f*/) {
  return define<Function<F{}, true>>(name, {1}, elementwise);
}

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
      on_numbers("Neg", [](auto x) { return negated(x); }),
      on_numbers("Abs", [](auto x) { return std::signbit(x) ? negated(x) : x; }),
      on_numbers("Sign",
                 []<class T>(T x) { return x > 0     ? T{1}
                                           : x < T{} ? static_cast<T>(-1)
                                                     : x; }),
      on_floats("Ceil", [](auto x) { return std::ceil(x); }),
      on_floats("Floor", [](auto x) { return std::floor(x); }),
      on_floats("Round", [](auto x) { return std::nearbyint(x); }),
      on_floats("Log", [](auto x) { return std::log(x); }),
      on_floats("Log1p", [](auto x) { return std::log1p(x); }),
      on_floats("Expm1", [](auto x) { return std::expm1(x); }),
      on_floats("Sin", [](auto x) { return std::sin(x); }),
      on_floats("Cos", [](auto x) { return std::cos(x); }),
      on_floats("Tan", [](auto x) { return std::tan(x); }),
      on_floats("Asin", [](auto x) { return std::asin(x); }),
      on_floats("Acos", [](auto x) { return std::acos(x); }),
      on_floats("Atan", [](auto x) { return std::atan(x); }),
      on_floats("Sinh", [](auto x) { return std::sinh(x); }),
      on_floats("Cosh", [](auto x) { return std::cosh(x); }),
      on_floats("Asinh", [](auto x) { return std::asinh(x); }),
      on_floats("Acosh", [](auto x) { return std::acosh(x); }),
      on_floats("Atanh", [](auto x) { return std::atanh(x); }),
      define<Reciprocal>("Reciprocal", {1}),
  };
}

}  // namespace skerry::ops
