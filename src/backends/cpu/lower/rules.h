#pragma once

// The CPU's own rules, in the order in which they are tried, and what they share.

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/lower/packed_layers.h"
#include "core/passes/rewriter.h"

namespace skerry::cpu {

using passes::Rewriter;

/// In place of its expansion, has a convolution's gradient skip the zeros of a max pool's.
Vars skip_pooled_zeros(Rewriter& r, const Node& node);

/// In place of its expansion, makes a GroupQueryAttention one node.
Vars as_cached_attention(Rewriter& r, const Node& node);

/// In place of its expansion, keeps the integers of a DynamicQuantizeLSTM.
Vars as_integer_lstm(Rewriter& r, const Node& node);

/// In place of its expansion, makes a DynamicQuantizeLinear one node.
Vars as_dynamic_quantize(Rewriter& r, const Node& node);

/// In place of its expansion, has a MatMulInteger of two computed operands multiply bytes.
Vars as_byte_product(Rewriter& r, const Node& node);

/// Has a product of two dequantized activations multiply their bytes, and quantize its own result.
Vars lower_byte_products(Rewriter& r, const Node& node);

/// Restates a convolution that has too few filters to fill a vector as one that has enough.
Vars fill_vectors(Rewriter& r, const Node& node);

/// Chooses the method of a float or integer layer, and packs its weights for that.
Vars pack_layers(Rewriter& r, const Node& node);

/// Has a direct convolution compute the expression before it as it reads its input.
Vars merge_prologues(Rewriter& r, const Node& node);

/// Has the layers before an expression compute its biases, residuals and activations.
Vars merge_epilogues(Rewriter& r, const Node& node);

/// Has a depthwise layer do most of a mean over the image after it.
Vars fuse_line_means(Rewriter& r, const Node& mean);

inline const KernelSet& kernels_of(const Rewriter& r) { return as_cpu(r.options().host).kernels; }

inline IntegerWeights integer_weights(const ops::IntegerConv& layer, const Tensor& stored) {
  return {reinterpret_cast<const Byte*>(stored.bytes()), stored.dtype() == DType::i8,
          layer.weight_zero_points, layer.geometry.filter.channels_first};
}

/// The shape to choose a layer's method for. `y` are the dims of its channels-last output. An open
/// batch counts as 1, so that a sample gives the same bits in any batch.
ConvShape expected_shape(const ops::ConvGeometry& geometry, const Dims& y);

/// Adds a node of `layer`, whose weights among `inputs` are not packed yet.
Var emit_packed(Rewriter& r, PackedConv layer, Vars inputs, std::string label);

}  // namespace skerry::cpu
