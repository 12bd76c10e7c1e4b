#pragma once

// The rules for quantized graphs, in the order in which they run. QDQ, QOperator and dynamically
// quantized graphs all end as the operators of core/ops/lowered/integers.h. No rule here knows a
// kernel: weights stay as the model has them, and a back end packs them afterwards.

#include "core/ops/lowered/integers.h"
#include "core/passes/match.h"
#include "core/passes/quantized/match_layer.h"

namespace skerry::passes {

/// Runs before the first sweep, for weights of 4 or 8 bits that meet float activations. It lowers
/// each MatMulNBits, and holds back from folding each DequantizeLinear that may give such a matrix.
/// Tells whether it held any back.
bool keep_weights_packed(Graph& graph);

/// Runs before the first sweep, which would else fold quantized weights to floats. It keeps the
/// integers of each constant that only layers or sums read, if they have 8 to `most_bits` bits.
void keep_weights_quantized(Graph& graph, int most_bits = 8);

/// Turns a ConvInteger or MatMulInteger with constant weights into an integer layer, and a
/// quantized ConvTranspose into a product that can become one. It is tried before a composite is
/// expanded.
Vars lower_integer_product(Rewriter& r, const Node& node);

/// The rule of the first sweep: has a MatMul, a Gemm or a Gather read a held matrix packed.
Vars lower_packed_layer(Rewriter& r, const Node& node);

/// Turns a layer of dequantized operands into an integer layer whose sums are dequantized.
Vars lower_quantized_layer(Rewriter& r, const Node& node);

/// The same for one node, whose input is `x`. `parts` tells into how many ranges of input channels
/// a layer's sum must be cut so that none can overflow, or 0 if the layer is to stay in floats.
Vars lower_layer_of(Rewriter& r, const Node& node, const QuantizedValue& x,
                    FunctionRef<Index(const ops::IntegerConv&, const Tensor& weights)> parts);

/// The channels in each of those ranges but the last.
inline Index part_size(Index channels, Index parts) {
  return round_up(divide_up(channels, parts), 2);
}

/// Has the operators between a Dequantize and a Quantize work on the bytes.
Vars lower_between_layers(Rewriter& r, const Node& node);

/// Dequantizes a held matrix that something still reads as floats.
Vars release_held_weights(Rewriter& r, const Node& node);

/// Folds the constants that were kept as integers but that no integer operator took, and whatever
/// then has only constant inputs.
Vars fold_kept_weights(Rewriter& r, const Node& node);

/// Fuses biases, scales, clamps and quantization into the integer layer before them.
Vars fuse_requantization(Rewriter& r, const Node& node);

/// Fuses tables and residuals into integer layers, and has a mean read bytes.
Vars fuse_integer_layers(Rewriter& r, const Node& node);

// What those rules share. They make all 8-bit activations unsigned, which costs nothing: a signed
// one is the same byte with its top bit flipped, and a zero point 128 lower.

/// Before the first sweep: makes an ONNX node one of the lowered `op`, with the same values.
template <class T>
void lower_in_place(Node& node, T op) {
  node.label = node.op.text().substr(node.op.name().rfind('.') + 1);
  node.op = OpType(format("skerry.{}", T::name));
  node.lowered = std::make_shared<ops::LoweredAs<T>>(std::move(op));
  node.attributes = {};
}

/// A sum of more products of bytes than this could overflow int32.
constexpr Index deepest_sum = std::numeric_limits<std::int32_t>::max() / (255 * 255);

inline bool is_byte(DType dtype) { return dtype == DType::u8 || dtype == DType::i8; }

/// Whether `ops::Combine` can compute the node on bytes.
inline bool is_combination(const Node& node) {
  return node.op.is_any_of({Op::Add, Op::Sub, Op::Mul});
}

/// The parameters of a Quantize or Dequantize of that type, if the integer operators can take
/// them: one constant scale of ordinary size, and one zero point.
std::optional<QuantParams> integer_params(Rewriter& r, const Node& node, DType dtype);

inline std::optional<QuantParams> byte_params(Rewriter& r, const Node& node) {
  return integer_params(r, node, DType::u8);
}

/// The bytes that `x` is dequantized from, if they have such parameters.
std::optional<QuantizedValue> bytes_behind(Rewriter& r, Var x);

/// Looks through the clamps that compute `x` and that nothing else reads. Gives the value before
/// them, and the range of bytes that is left when `x` is quantized by `quant`.
std::pair<Var, ByteRange> without_clamps(Rewriter& r, Var x, const QuantParams& quant);

/// Unsigned bytes as signed ones that are 128 less, or the reverse.
Var flipped(Var bytes);

}  // namespace skerry::passes
