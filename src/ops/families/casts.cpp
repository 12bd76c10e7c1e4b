// Conversions between element types.

#include <cmath>

#include "base/convert.h"
#include "ops/movement.h"
#include "ops/table.h"

namespace skerry::ops {
namespace {

struct Cast final : Operator {
  enum class Rounding { up, down, nearest };

  DType to;
  Overflow overflow;
  Rounding rounding;  // Only of float8_e8m0

  explicit Cast(const Attributes& a)
      : to(dtype_from_onnx(a.integer("to"))),
        overflow(a.flag("saturate", true) ? Overflow::saturate : Overflow::special),
        rounding(Rounding(a.choice("round_mode", {"up", "down", "nearest"}))) {}

  void infer(Inference& io) const override {
    const DType from = element_type(io, 0);
    io.set(0, Type{to, io.type(0).dims});
    require(from == DType::undefined || (from == DType::string) == (to == DType::string),
            "a cast from {} to {} is not supported", from, to);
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
    io.describe("convert");
    return [this, from = io.dtype(0), count = io.size(0)](const Frame& f) {
      f.pool.run_ranges(count, 2, [&](Index begin, Index end, int) {
        cast(from, f.in(0) + begin * size_of(from), f.out() + begin * size_of(to), end - begin);
      });
    };
  }
};

struct CastLike final : Operator {
  Vars expand(Expansion& io) const override {
    element_type(io, 1);
    Attributes attributes = io.node().attributes;
    attributes.set({"to", io.dtype(1)});
    return {call("Cast", {io[0]}, std::move(attributes))};
  }
};

}  // namespace

Table casts_table() {
  return {
      define<Cast>("Cast", {1}, elementwise | keeps_half),
      define<CastLike>("CastLike", {2}, keeps_half),
  };
}

}  // namespace skerry::ops
