#pragma once

// The rules for quantized graphs, in the order in which they run, and what they share. Between
// layers all 8-bit values become unsigned, since a signed one is the same byte with a bit flipped.

#include "backends/cpu/simd/integer_kernels.h"
#include "core/passes/rewriter.h"

namespace skerry::passes {

/// Marks the DequantizeLinear nodes that give layers their weights, or sums their terms, so that
/// they are not folded if their integers have from 8 to `most_bits` bits.
void keep_weights_quantized(Graph& graph, int most_bits = 8);

inline bool stays_quantized(const Node& node) {
  return node.op == Op::skerry_Dequantize && node.attributes.has("stays");
}

/// A ConvInteger or MatMulInteger with constant weights as a layer, and a quantized ConvTranspose
/// as a product that can become one. It is tried before expansion.
Vars lower_integer_product(Rewriter& r, const Node& node);

/// Turns a layer of dequantized operands into an integer one whose sums are dequantized.
Vars lower_quantized_layer(Rewriter& r, const Node& node);

/// Has what lies between a dequantization and a quantization work on the bytes.
Vars lower_between_layers(Rewriter& r, const Node& node);

/// Folds the weights that were kept quantized, but that no integer operator took, and what follows.
Vars fold_kept_weights(Rewriter& r, const Node& node);

/// Merges biases, scales, clamps and quantization into the integer layer before them.
Vars fuse_requantization(Rewriter& r, const Node& node);

/// Merges tables and residuals into such layers, once their uses are final.
Vars fuse_integer_layers(Rewriter& r, const Node& node);

inline bool is_combination(const Node& node) {
  return node.op == Op::Add || node.op == Op::Sub || node.op == Op::Mul;
}

inline bool is_byte(DType dtype) { return dtype == DType::u8 || dtype == DType::i8; }

/// What bytes stand for: `(byte - zero) * scale`.
struct Grid {
  float scale;
  int zero;
};

/// That of a skerry.Quantize or skerry.Dequantize, if it has one constant grid for unsigned bytes.
std::optional<Grid> grid_of(Rewriter& r, const Node& node);

struct Dequantized {
  Var bytes;
  Grid grid;
};

/// The bytes behind `x`, if it is dequantized by such a grid.
std::optional<Dequantized> bytes_behind(Rewriter& r, Var x);

/// What a quantization to `grid` reads through any clamps, and the range that they leave it.
std::pair<Var, cpu::ByteRange> without_clamps(Rewriter& r, Var x, Grid grid);

/// Unsigned bytes as signed ones that are 128 less, or the reverse.
Var flipped(Var bytes);

}  // namespace skerry::passes
