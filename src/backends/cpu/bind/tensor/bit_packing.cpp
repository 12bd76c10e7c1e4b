// The kernel that packs digits into a stream of bits, and unpacks them.

#include "core/ops/tensor/bit_packing.h"
#include "backends/cpu/bind/binders.h"
#include "core/base/geometry/strides.h"

namespace skerry::cpu {
namespace {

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

Binders bit_packing_binders() { return {binder<ops::BitPacking, bind>()}; }

}  // namespace skerry::cpu
