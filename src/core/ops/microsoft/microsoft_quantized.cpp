// The quantized operators that ONNX Runtime's quantizers and optimizers write.

#include <algorithm>

#include "core/ops/nn/packed_weights.h"
#include "core/ops/nn/quantized_parts.h"

namespace skerry::ops {
namespace {

/// Input `i`, dequantized by the two inputs that follow it.
Var real_input(Expansion& io, int i, bool keeps_integers = false) {
  require(is_integer(io.dtype(i)) && (!io.has(i + 2) || io.dtype(i + 2) == io.dtype(i)),
          "input {} and its zero point should be integers of one type", i);
  return dequantize(io[i], per_tensor(io[i + 1]), per_tensor(io[i + 2]), keeps_integers);
}

/// `y`, quantized by input `i` and the next, to the type of input 0 unless that one tells.
Vars quantized_output(Expansion& io, Var y, int i) {
  const Var zero = io.has(i + 1) ? per_tensor(io[i + 1]) : scalar_like(io[0], 0);
  return {quantize(y, per_tensor(io[i]), zero)};
}

/// The operator that the node's name has after "QLinear".
OpType float_operator(const Operands& io) {
  return OpType(io.node().op.name().substr(std::string_view("com.microsoft.QLinear").size()));
}

Vars expand_unary(Expansion& io) {
  Attributes a = io.attributes;
  const bool channels_last = a.flag("channels_last");
  a.erase("channels_last");
  const Var x = channels_last ? channels_from_last(real_input(io, 0)) : real_input(io, 0);
  const Var y = call(float_operator(io), {x}, a);
  return quantized_output(io, channels_last ? channels_to_last(y) : y, 3);
}

Vars expand_binary(Expansion& io) {
  // A constant term is not folded yet, so that the sum can be one of bytes.
  const auto term = [&](int i) { return real_input(io, i, io[i].is_constant()); };
  return quantized_output(io, call(float_operator(io), {term(0), term(3)}), 6);
}

Vars expand_softmax(Expansion& io) {
  Node softmax{.op = Op::Softmax,
               .opset = io.attributes.integer("opset") < 13 ? 11 : newest_opset,
               .inputs = {real_input(io, 0).id},
               .attributes = {{"axis", io.attributes.integer("axis", -1)}}};
  return quantized_output(io, io.builder.add(std::move(softmax), 1)[0], 3);
}

Vars expand_concat(Expansion& io) {
  require(io.inputs() % 3 == 2, "each tensor should come with a scale and a zero point");
  Vars parts;
  for (int i = 2; i < io.inputs(); i += 3) parts.push_back(real_input(io, i));
  return quantized_output(io, concat(parts, io.attributes.integer("axis")), 0);
}

Vars expand_where(Expansion& io) {
  return quantized_output(io, call(Op::Where, {io[0], real_input(io, 1), real_input(io, 4)}), 7);
}

Vars expand_q_gemm(Expansion& io) {
  const auto matrix = [&](int i, std::string_view flag) {
    io.dims(i, 2);
    return io.attributes.flag(flag) ? transpose(io[i], {1, 0}) : io[i];
  };
  const Var sums =
      integer_matmul({matrix(0, "transA"), per_tensor(io[2])}, {matrix(3, "transB"), io[5]}, io[6]);
  const Var scale = per_tensor(io[1]) * io.attributes.real("alpha", 1) * per_column(io[4]);
  if (!io.has(7)) return {dequantize(sums, scale, {})};
  require(io.has(8), "the output's scale should come with a zero point");
  return {requantize(sums, scale / per_tensor(io[7]), per_tensor(io[8]))};
}

Vars expand_matmul_integer_to_float(Expansion& io) {
  const Var sums = integer_matmul({io[0], io[4]}, {io[1], io[5]});
  return {plus(dequantize(sums, io[2] * io[3], {}), io[6])};
}

Vars expand_dynamic_quantize_matmul(Expansion& io) {
  const Vars a = io.builder.add(Op::DynamicQuantizeLinear, {io[0]}, {}, 3);
  return {call(Op::MatMulIntegerToFloat, {a[0], io[1], a[1], io[2], a[2], io[3], io[4]})};
}

/// The weights become float32. ONNX Runtime also rounds the input and each state to 8 bits.
Vars expand_dynamic_quantize_lstm(Expansion& io) {
  for (int i = 8; i < 12; ++i) require(io.has(i), "input {} is missing", i);
  // The parameters are for each direction, or for each of its columns.
  const auto weights = [&](int i, int scale) {
    const Index directions = io.dims(i, 3)[0].value();
    require(is_integer(io.dtype(i)) && io.dtype(scale + 1) == io.dtype(i),
            "input {} and its zero point should be integers of one type", i);
    const auto parameter = [&](int j) {
      require(io.rank(j) <= 2, "input {} should have 1 or 2 axes", j);
      return reshape(io[j], {directions, 1, -1});
    };
    return transpose(dequantize(io[i], parameter(scale), parameter(scale + 1)), {0, 2, 1});
  };
  return io.builder.add(Op::LSTM,
                        {io[0], weights(1, 8), weights(2, 10), io[3], io[4], io[5], io[6], io[7]},
                        io.attributes, std::min(io.outputs(), 3));
}

/// The weights become float32. For running, `keep_weights_packed` takes the usual forms first.
Vars expand_matmul_n_bits(Expansion& io) {
  const Attributes& a = io.attributes;
  require(!io.has(4), "the input 'g_idx' is not supported; quantize without reordering");
  require(!a.flag("weight_prepacked"), "weights that are packed for a GPU are not supported");
  const Index bits = a.integer("bits", 4);
  const Index depth = a.integer("K");
  const Index columns = a.integer("N");
  const Index block = a.integer("block_size");
  require(element_count(Shape{depth, columns}) > 0 && block > 0 && block <= max_elements,
          "'K', 'N' and 'block_size' should be positive");
  const Index blocks = divide_up(depth, block);
  const auto by_block = [&](Var v) { return reshape(v, {columns, blocks}); };
  Var zero = io[3];
  if (zero && zero.dtype() == DType::u8)
    zero = unpack_codes(reshape(zero, {columns, -1}), blocks, bits);
  require(bits >= 1 && bits <= 8, "'bits' should be from 1 to 8");
  const PackedWeights weights = {{columns, depth, static_cast<int>(bits), block},
                                 reshape(io[1], {columns, blocks, -1}),
                                 by_block(io[2]),
                                 zero ? by_block(zero) : zero};
  return {plus(call(Op::MatMul, {io[0], transpose(weights.unpacked(), {1, 0})}), io[5])};
}

/// A matrix of bytes whose rows are whole blocks, which is the layout of `PackedMatrix`.
std::optional<PackedWeights> already_packed(Var bytes, Var scale, Var zero,
                                            const Attributes& blocks, int bits) {
  const Index axis = blocks.integer("axis");
  if (bytes.rank() != 2 || !bytes.type().concrete() || (axis != 1 && axis != -1)) return {};
  const Shape shape = to_shape(bytes.dims());
  const PackedMatrix m = {shape[0], shape[1] * 8 / bits, bits, blocks.integer("block_size")};
  if (m.depth == 0 || m.depth % m.block != 0 || m.block % PackedMatrix::block_unit != 0 ||
      scale.dims() != Dims{m.filters, m.blocks()} || (zero && zero.dims() != scale.dims())) {
    return {};
  }
  return PackedWeights{m, reshape(bytes, {m.filters, m.blocks(), m.block_bytes()}), scale, zero};
}

/// A table whose rows are gathered stays packed. An index that is out of range gives zeros.
Vars expand_gather_block_quantized(Expansion& io) {
  const Attributes& a = io.attributes;
  const int rank = io.rank(0);
  const int axis = normalize_axis(a.integer("gather_axis", 0), rank);
  const Attributes blocks = {{"axis", a.integer("quantize_axis", 1)},
                             {"block_size", a.integer("block_size", 128)}};
  require(is_integer(io.dtype(0)) && blocks.integer("block_size") > 0,
          "only blocks of integers are supported");
  require_indices(io, 1);
  Var codes = io[0];
  Var zero = io[3];
  Index bits = bits_of(codes.dtype());
  std::optional<PackedWeights> table;
  if (codes.dtype() == DType::u8) {
    bits = a.integer("bits", 4);
    require(bits == 2 || bits == 4 || bits == 8, "'bits' should be 2, 4 or 8");
    if (zero) zero = unpack_codes(zero, io.dims(2, rank).back().value(), bits);
    if (axis == 0) table = already_packed(codes, io[2], zero, blocks, static_cast<int>(bits));
    if (!table) codes = unpack_codes(codes, io.dims(0).back().value() * 8 / bits, bits);
    if (!table && !zero)
      zero = call(Op::Expand, {scalar_like(codes, 1 << (bits - 1)), shape_of(io[2])});
  }
  const auto size = static_cast<double>(codes.dims()[axis].value());
  const Var indices = with_scalar(Op::Min, with_scalar(Op::Max, io[1], -size), size - 1);
  if (axis == 0 && !table)
    table = pack_weights(codes, io[2], zero, blocks, 1, static_cast<int>(bits));
  const Var rows =
      table ? table->unpacked(indices)
            : call(Op::Gather, {call(Op::DequantizeLinear, {codes, io[2], zero}, blocks), indices},
                   {{"axis", axis}});
  const Var in_range =
      unsqueeze(call(Op::Equal, {indices, io[1]}), axes_between(axis + 1 - rank, 0));
  return {call(Op::Where, {in_range, rows, scalar_like(rows, 0)})};
}

}  // namespace

Table microsoft_quantized_table() {
  return {
      define<expand_unary>("com.microsoft.QLinearSigmoid", {2, 5}),
      define<expand_unary>("com.microsoft.QLinearLeakyRelu", {2, 5}),
      define<expand_unary>("com.microsoft.QLinearAveragePool", {2, 5}),
      define<expand_unary>("com.microsoft.QLinearGlobalAveragePool", {5}),
      define<expand_binary>("com.microsoft.QLinearAdd", {2, 8}),
      define<expand_binary>("com.microsoft.QLinearMul", {2, 8}),
      define<expand_softmax>("com.microsoft.QLinearSoftmax", {2, 5}),
      define<expand_concat>("com.microsoft.QLinearConcat", {5, any_number}),
      define<expand_where>("com.microsoft.QLinearWhere", {9}),
      define<expand_q_gemm>("com.microsoft.QGemm", {6, 9}),
      define<expand_matmul_integer_to_float>("com.microsoft.MatMulIntegerToFloat", {4, 7}),
      define<expand_dynamic_quantize_matmul>("com.microsoft.DynamicQuantizeMatMul", {3, 5}),
      define<expand_dynamic_quantize_lstm>("com.microsoft.DynamicQuantizeLSTM", {3, 12}),
      define<expand_matmul_n_bits>("com.microsoft.MatMulNBits", {3, 6}),
      define<expand_gather_block_quantized>("com.microsoft.GatherBlockQuantized", {3, 4}),
  };
}

}  // namespace skerry::ops
