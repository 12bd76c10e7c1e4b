// Kernels that work on the bits of elements, or convert them to another type.

#include <cmath>

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/bind/math/rows.h"
#include "core/base/convert.h"
#include "core/ops/math/elementwise.h"

namespace skerry::cpu {
namespace {

/// Only a shift to the right depends on the sign, so the others share the unsigned type's loop.
template <class T>
RowFunction unsigned_row(Op kind) {
  const auto row = [](auto f) { return row_function<T, T>(f); };
  if (kind == Op::BitwiseAnd) return row([](T a, T b) -> T { return a & b; });
  if (kind == Op::BitwiseOr) return row([](T a, T b) -> T { return a | b; });
  if (kind == Op::BitwiseXor) return row([](T a, T b) -> T { return a ^ b; });
  return row([](T x, T n) -> T { return n < 8 * sizeof(T) ? std::uint64_t{x} << n : 0; });
}

Kernel bind(const ops::Bitwise& op, Binding& io) {
  const auto row = [&, kind = io.node().op.kind()]<class T>(T) {
    if (kind != Op::BitShift || op.shifts_left) return unsigned_row<std::make_unsigned_t<T>>(kind);
    return row_function<T, std::make_unsigned_t<T>>([](T x, std::uint64_t n) {
      constexpr std::uint64_t last = 8 * sizeof(T) - 1;
      return static_cast<T>(n <= last ? x >> n : x >> last >> 1);
    });
  };
  return map_rows(io, visit_integer(io.dtype(0), row));
}

Kernel bind(const ops::BitCast& op, Binding& io) {
  if (op.to != DType::boolean) return io.view();
  // A bool must be 0 or 1.
  return map_rows(io, row_function<std::uint8_t>([](std::uint8_t x) { return x != 0; }));
}

/// The power of two that `x` rounds down, or to the nearest, to.
double power_of_two(const ops::Cast& op, double x) {
  if (x == 0 || !std::isfinite(x)) return x;
  int exponent = 0;
  const bool upper_half = std::abs(std::frexp(x, &exponent)) >= 0.75;
  return std::ldexp(op.rounding == ops::Cast::Rounding::nearest && upper_half ? 1 : 0.5, exponent);
}

void cast_run(const ops::Cast& op, DType from, const std::byte* in, std::byte* out, Index count) {
  if (op.to != DType::f8e8m0 || op.rounding == ops::Cast::Rounding::up) {
    return convert(from, in, op.to, out, count, op.overflow);
  }
  for (Index i = 0; i < count; ++i) {
    double x = 0;
    convert(from, in + i * size_of(from), DType::f64, &x, 1);
    x = power_of_two(op, x);
    convert(DType::f64, &x, op.to, out + i, 1, op.overflow);
  }
}

Kernel bind(const ops::Cast& op, Binding& io) {
  if (io.dtype(0) == op.to) return io.view();
  if (io.dtype(0) == DType::string) throw NotYetKnown();  // So that `upgrade` sees it
  io.describe("convert");
  return [&op, from = io.dtype(0), count = io.size(0)](const Frame& f) {
    f.pool.run_ranges(count, 2, [&](Index begin, Index end, int) {
      cast_run(op, from, f.in(0) + begin * size_of(from), f.out() + begin * size_of(op.to),
               end - begin);
    });
  };
}

}  // namespace

Binders bits_binders() {
  return {binder<ops::Bitwise, bind>(), binder<ops::BitCast, bind>(), binder<ops::Cast, bind>()};
}

}  // namespace skerry::cpu
