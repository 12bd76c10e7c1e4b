#include "core/ops/nn/packed_weights.h"

#include "core/ops/nn/quantized_parts.h"

namespace skerry::ops {
namespace {

/// `codes` has one to a byte. `flip` turns a signed one into the unsigned code with the same order.
Tensor packed_codes(const Tensor& codes, const PackedMatrix& m, int depth_axis, std::byte flip) {
  Tensor packed = Tensor::zeros(DType::u8, {m.filters, m.blocks(), m.block_bytes()});
  const Index row_bytes = m.blocks() * m.block_bytes();
  const Index filter_stride = depth_axis == 0 ? 1 : m.depth;
  const Index depth_stride = depth_axis == 0 ? m.filters : 1;
  const int bits = m.bits;
  const auto mask = static_cast<std::byte>((1 << bits) - 1);
  // A band of the depth at a time, so that a transposed matrix is read from the cache.
  constexpr Index band = 64;
  for (Index first = 0; first < m.depth; first += band) {
    const Index end_bit = std::min(first + band, m.depth) * bits;
    for (Index filter = 0; filter < m.filters; ++filter) {
      const std::byte* in = codes.bytes() + filter * filter_stride + first * depth_stride;
      std::byte* out = packed.bytes() + filter * row_bytes;
      for (Index bit = first * bits; bit < end_bit; bit += bits, in += depth_stride)
        out[bit >> 3] |= ((*in ^ flip) & mask) << (bit & 7);
    }
  }
  return packed;
}

}  // namespace

Var unpack_codes(Var bytes, Index count, Index bits) {
  const Var size = bytes.builder->scalar(static_cast<double>(count), DType::i64);
  return call(Op::Unpack, {bytes, size}, {{"bits", bits}});
}

Var PackedWeights::unpacked(Var indices) const {
  const auto chosen = [&](Var v) { return indices ? call(Op::Gather, {v, indices}) : v; };
  const auto per_block = [&](Var v) { return unsqueeze(chosen(v), {-1}); };
  const Var bytes = unpack_codes(chosen(codes), matrix.block, matrix.bits);
  const Var zero = zero_points ? per_block(zero_points) : scalar_like(bytes, matrix.middle());
  const Var padded = dequantize(bytes, per_block(scales), zero);
  const Var rows =
      regroup(padded, padded.rank() - 2, padded.rank(), {matrix.blocks() * matrix.block});
  return slice(rows, -1, 0, matrix.depth);
}

std::optional<PackedWeights> pack_weights(Var codes, Var scale, Var zero,
                                          const Attributes& attributes, int depth_axis, int bits) {
  if (!codes.is_constant() || !scale.is_constant() || codes.rank() != 2 ||
      product(codes.dims()) == 0 || !is_integer(codes.dtype()) || (bits != 4 && bits != 8) ||
      (zero &&
       (!zero.is_constant() || zero.dtype() != codes.dtype() || zero.dims() != scale.dims()))) {
    return {};
  }
  const Shape shape = to_shape(codes.dims());
  const Index block = attributes.integer("block_size", 0);
  PackedMatrix matrix = {shape[1 - depth_axis], shape[depth_axis], bits, block};
  // A single block is padded to whole loads of 16 bytes.
  if (block <= 0 || block >= matrix.depth) matrix.block = round_up(matrix.depth, 32);

  Dims expected = {matrix.filters};
  if (block > 0) expected.insert(expected.begin() + depth_axis, matrix.blocks());
  const Index axis = block > 0 ? depth_axis : 1 - depth_axis;
  const Index given_axis = attributes.integer("axis", 1);
  const bool is_whole = block == 0 && scale.rank() <= 1 && product(scale.dims()) == 1;
  const bool fits = (given_axis == axis || given_axis == axis - 2) && scale.dims() == expected;
  if (block < 0 || !(is_whole || fits) || matrix.block % PackedMatrix::block_unit != 0) return {};

  Builder& b = *codes.builder;
  const auto by_filter = [&](Var v) {
    if (block > 0) return depth_axis == 0 ? transpose(v, {1, 0}) : v;
    return call(Op::Expand, {reshape(v, {-1, 1}), b.ints({matrix.filters, 1})});
  };
  const bool is_signed = codes.dtype() == DType::i4 || codes.dtype() == DType::i8;
  const int offset = is_signed ? matrix.middle() : 0;
  Var zero_points;
  if (zero || !is_signed) {
    const Var numbers = zero ? cast(zero, DType::i32) + offset
                             : b.constant(Tensor::zeros(DType::u8, to_shape(scale.dims())));
    zero_points = by_filter(cast(numbers, DType::u8));
  }
  // Not through `constant`, which would copy the codes out of the model's file.
  const Tensor& stored = b.graph().values[codes.id].data;
  return PackedWeights{
      matrix, b.constant(packed_codes(stored, matrix, depth_axis, static_cast<std::byte>(offset))),
      by_filter(cast(scale, DType::f32)), zero_points};
}

}  // namespace skerry::ops
