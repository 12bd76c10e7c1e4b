// Conversions between element types.

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/base/convert.h"
#include "core/base/text.h"
#include "core/ops/eager.h"
#include "core/ops/lowered.h"
#include "core/ops/math/elementwise.h"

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
struct CastText {
  static constexpr std::string_view name = "CastText";
  static constexpr Traits traits = keeps_half;

  DType to;

  void infer(Inference& io) const { io.set(0, Type{to, io.type(0).dims}); }

  Tensors evaluate(const Evaluation& io) const {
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
      StringCollector texts(x.shape());
      for (const T number : numbers.values<T>()) texts.push(print(number));
      return texts.finish();
    })};
  }
};

Vars expand_cast_like(Expansion& io) {
  element_type(io, 1);
  Attributes attributes = io.attributes;
  attributes.set({"to", io.dtype(1)});
  return {call(Op::Cast, {io[0]}, std::move(attributes))};
}

}  // namespace

Vars Cast::upgrade(Expansion& io) {
  const DType to = Cast(io.attributes).to;
  if (to == DType::string) return {emit(CastText{to}, {io[0]})};
  if (io.type(0).dtype != DType::string) return {};
  const DType read = to == DType::boolean ? DType::f64 : printable_type(to);
  return {call(Op::Cast, {emit(CastText{read}, {io[0]})}, io.attributes)};
}

Table casts_table() {
  return {
      define<Cast>("Cast", {1}, elementwise | keeps_half),
      define<expand_cast_like>("CastLike", {2}, keeps_half),
  };
}

}  // namespace skerry::ops
