// Conversions between element types.

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/base/convert.h"
#include "core/base/text.h"
#include "core/ops/common/movement.h"
#include "core/ops/eager.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

/// A type that C++ can read and print, and that holds every value of `dtype`.
DType printable_type(DType dtype) {
  if (is_float(dtype)) return dtype == DType::f64 ? dtype : DType::f32;
  return dtype == DType::u64 ? dtype : DType::i64;
}

template <class F>
Tensor visit_printable(DType dtype, const F& f) {
  return visit_among<float, double, std::int64_t, std::uint64_t>(dtype, f);
}

/// A float gets the fewest digits that read back as the same number.
template <class T>
std::string print(T x) {
  if (std::isfinite(x)) return format("{}", x);
  return std::isnan(x) ? "NaN" : x > 0 ? "INF" : "-INF";
}

template <class T>
T parse(std::string_view text) {
  std::string_view digits = trimmed(text);
  if (digits.starts_with('+') && !digits.starts_with("+-")) digits.remove_prefix(1);
  const auto read = [&](auto& x) {
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), x);
    return error == std::errc() && end == digits.end();
  };
  if (T exact{}; read(exact)) return exact;
  long double wide = 0;
  require(read(wide), "'{}' is not a number", text.substr(0, 80));
  return numeric_cast<T>(wide);
}

/// From strings to a printable type, or from any numbers to strings.
struct CastText final : Operator {
  DType to;

  explicit CastText(const Attributes& a) : to(dtype_from_onnx(a.integer("to"))) {}

  void infer(Inference& io) const override { io.set(0, Type{to, io.type(0).dims}); }

  Tensors evaluate(const Evaluation& io) const override {
    const Tensor& x = plain_tensor(io[0], "the input");
    if (x.dtype() == to) return {x};
    if (to != DType::string) {
      return {visit_printable(to, [&]<class T>(T) {
        Tensor y(to, x.shape());
        std::ranges::transform(x.values<std::string_view>(), y.values<T>().begin(), parse<T>);
        return y;
      })};
    }
    const Tensor numbers = converted(x, printable_type(x.dtype()));
    return {visit_printable(numbers.dtype(), [&]<class T>(T) {
      Texts texts(x.shape());
      for (const T number : numbers.values<T>()) texts.push(print(number));
      return texts.finish();
    })};
  }
};

struct Cast final : Operator {
  enum class Rounding { up, down, nearest };

  DType to;
  Overflow overflow;
  Rounding rounding;  // Only of float8_e8m0

  explicit Cast(const Attributes& a)
      : to(dtype_from_onnx(a.integer("to"))),
        overflow(a.flag("saturate", true) ? Overflow::saturate : Overflow::special),
        rounding(Rounding(a.choice("round_mode", {"up", "down", "nearest"}))) {}

  static Vars upgrade(Expansion& io) {
    const DType to = Cast(io.node().attributes).to;
    if (to == DType::string) return {call(Op::skerry_CastText, {io[0]}, {{"to", to}})};
    if (io.type(0).dtype != DType::string) return {};
    const DType read = to == DType::boolean ? DType::f64 : printable_type(to);
    return {
        call(Op::Cast, {call(Op::skerry_CastText, {io[0]}, {{"to", read}})}, io.node().attributes)};
  }

  void infer(Inference& io) const override {
    element_type(io, 0);
    io.set(0, Type{to, io.type(0).dims});
    if (const Dims* elements = io.tracked(0)) io.track(*elements);
  }

  /// The power of two that `x` rounds down, or to the nearest, to.
  double power_of_two(double x) const {
    if (x == 0 || !std::isfinite(x)) return x;
    int exponent = 0;
    const bool upper_half = std::abs(std::frexp(x, &exponent)) >= 0.75;
    return std::ldexp(rounding == Rounding::nearest && upper_half ? 1 : 0.5, exponent);
  }

  void cast(DType from, const std::byte* in, std::byte* out, Index count) const {
    if (to != DType::f8e8m0 || rounding == Rounding::up) {
      return convert(from, in, to, out, count, overflow);
    }
    for (Index i = 0; i < count; ++i) {
      double x = 0;
      convert(from, in + i * size_of(from), DType::f64, &x, 1);
      x = power_of_two(x);
      convert(DType::f64, &x, to, out + i, 1, overflow);
    }
  }

  Kernel prepare(Binding& io) const override {
    if (io.dtype(0) == to) return io.view();
    if (io.dtype(0) == DType::string) throw NotYetKnown();  // So that `upgrade` sees it
    io.describe("convert");
    return [this, from = io.dtype(0), count = io.size(0)](const Frame& f) {
      f.pool.run_ranges(count, 2, [&](Index begin, Index end, int) {
        cast(from, f.in(0) + begin * size_of(from), f.out() + begin * size_of(to), end - begin);
      });
    };
  }

  Vars gradient(Backward& io) const override {
    // Rounding to a whole number is flat. Between integers, it is a quantized value's way.
    if (!is_float(io.dtype(0))) return {skerry::cast(io.gradient(), DType::f32)};
    return {is_float(to) ? skerry::cast(io.gradient(), io.dtype(0)) : Var()};
  }
};

struct CastLike final : Operator {
  Vars expand(Expansion& io) const override {
    element_type(io, 1);
    Attributes attributes = io.node().attributes;
    attributes.set({"to", io.dtype(1)});
    return {call(Op::Cast, {io[0]}, std::move(attributes))};
  }
};

}  // namespace

Table casts_table() {
  return {
      define<Cast>("Cast", {1}, elementwise | keeps_half),
      define<CastLike>("CastLike", {2}, keeps_half),
      define<CastText>("skerry.CastText", {1}, keeps_half),
  };
}

}  // namespace skerry::ops
