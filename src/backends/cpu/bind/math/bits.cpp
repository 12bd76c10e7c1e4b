// Kernels that work on the bits of elements, pack them, or convert them to another type.

#include <cmath>

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/bind/math/rows.h"
#include "core/base/convert.h"
#include "core/base/geometry/strides.h"
#include "core/ops/math/elementwise.h"
#include "core/ops/tensor/bit_packing.h"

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

/// The elements along the axis at one position of the others, in both tensors.
struct Line {
  Index digits;
  Index stride;
  Index word_bytes;

  /// Where a byte of the stream lies.
  Index place(Index byte) const {
    return word_bytes == 1 ? byte * stride : byte / 4 * stride * 4 + byte % 4;
  }
};

void pack(const ops::BitPacking& op, const Line& line, Index bytes, const std::uint8_t* in,
          std::uint8_t* out) {
  for (Index byte = 0; byte < bytes; ++byte) out[line.place(byte)] = 0;
  for (Index first = 0, bit = 0; first < line.digits; first += op.group, bit += op.width) {
    Index number = 0;
    for (Index i = std::min(first + op.group, line.digits) - 1; i >= first; --i) {
      const Index digit = in[i * line.stride];
      require(digit < op.radix, "the code {} should be below {}", digit, op.radix);
      number = number * op.radix + digit;
    }
    for (Index at = bit; number != 0; number >>= 8 - at % 8, at += 8 - at % 8)
      out[line.place(at / 8)] |= static_cast<std::uint8_t>((number & 0xff) << at % 8);
  }
}

void unpack(const ops::BitPacking& op, const Line& line, const std::uint8_t* in,
            std::uint8_t* out) {
  for (Index first = 0, bit = 0; first < line.digits; first += op.group, bit += op.width) {
    std::uint64_t bits = 0;
    for (Index at = bit; at < bit + op.width; at += 8 - at % 8)
      bits |= std::uint64_t{in[line.place(at / 8)]} >> at % 8 << (at - bit);
    auto number = static_cast<Index>(bits & ((std::uint64_t{1} << op.width) - 1));
    require(number < op.limit, "the packed group {} should be below {}", number, op.limit);
    for (Index i = first; i < std::min(first + op.group, line.digits); ++i) {
      out[i * line.stride] = static_cast<std::uint8_t>(op.group == 1 ? number : number % op.radix);
      if (op.group > 1) number /= op.radix;
    }
  }
}

Kernel bind(const ops::BitPacking& op, Binding& io) {
  if (io.out_size() == 0) return {};
  const bool packs = io.inputs() == 1;
  const int along = ops::normalize_axis(op.axis, io.rank(0));
  const Fibers plain = fibers_along(packs ? io.shape(0) : io.out_shape(), along);
  const Fibers packed = fibers_along(packs ? io.out_shape() : io.shape(0), along);
  const Line line = {plain.size, plain.inner, bits_of(packs ? io.out_dtype() : io.dtype(0)) / 8};
  return [=, &op](const Frame& f) {
    parallel_for(f.pool, plain.count(), 8 * line.digits, [&](Index i) {
      const Index digit = plain.start(i);
      const Index byte = packed.start(i) * line.word_bytes;
      const auto* in = f.in<std::uint8_t>(0);
      packs
          ? pack(op, line, packed.size * line.word_bytes, in + digit, f.out<std::uint8_t>() + byte)
          : unpack(op, line, in + byte, f.out<std::uint8_t>() + digit);
    });
  };
}

}  // namespace

Binders bits_binders() {
  return {binder<ops::Bitwise, bind>(), binder<ops::BitCast, bind>(), binder<ops::Cast, bind>(),
          binder<ops::BitPacking, bind>()};
}

}  // namespace skerry::cpu
