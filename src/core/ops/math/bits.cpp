// Operators on the bits of elements.

#include <algorithm>

#include "core/ops/math/elementwise.h"

namespace skerry::ops {
namespace {

Vars expand_bitwise_not(Expansion& io) {
  visit_integer(io.dtype(0), [](auto) {});
  Tensor ones(io.dtype(0), {});
  std::fill_n(ones.bytes(), ones.byte_size(), std::byte{0xff});
  return {call(Op::BitwiseXor, {io[0], io.builder.constant(ones)})};
}

}  // namespace

void Bitwise::infer(Inference& io) const {
  infer_broadcast(io, io.common_dtype(0, 1));
  visit_integer(io.common_dtype(0, 1), [](auto) {});
}

void BitCast::infer(Inference& io) const {
  element_type(io, 0);
  io.set(0, Type{to, io.type(0).dims});
  const DType from = io.dtype(0);
  require(from != DType::string && to != DType::string && bits_of(from) == bits_of(to),
          "{} and {} should be numbers with equally many bits", from, to);
}

Table bits_table() {
  return {
      define<Bitwise>("BitwiseAnd", {2}, elementwise),
      define<Bitwise>("BitwiseOr", {2}, elementwise),
      define<Bitwise>("BitwiseXor", {2}, elementwise),
      define<expand_bitwise_not>("BitwiseNot", {1}),
      define<Bitwise>("BitShift", {2}, elementwise),
      define<BitCast>("BitCast", {1}, keeps_half),
  };
}

}  // namespace skerry::ops
