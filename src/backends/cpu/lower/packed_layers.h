#pragma once

// The nodes that the CPU's rules make of the shared layers.

#include <optional>

#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/recurrent/recurrence.h"
#include "core/ops/lowered/conv.h"
#include "core/ops/lowered/integers.h"
#include "core/ops/lowered/packed_matmul.h"
#include "core/ops/lowered/products.h"
#include "core/ops/nn/recurrent.h"

namespace skerry::cpu {

/// Lays weights out for a method. Like any node it is folded if its input is constant, and is
/// otherwise a step of the plan.
struct Pack {
  static constexpr std::string_view name = "Pack";
  static constexpr ops::Traits traits = ops::reads_unaligned;

  void infer(ops::Inference& io) const { io.set(0, DType::f32, {size}); }

  ops::Filter filter;
  Packing packing;
  Index size;  ///< In floats
};

/// `activation(prologue(x * scale + shift) * weights + bias + residual)`, with weights that are
/// packed as `packing` says. Without a scale there is no prologue.
/// A depthwise layer over two axes, without a residual, may give the mean of each line as a second
/// output.
struct PackedConv {
  static constexpr std::string_view name = "PackedConv";
  enum Input { x, weights, bias, residual, scale, shift };

  void infer(ops::Inference& io) const;

  /// A residual is merged unless its shape is known to differ from the product's. If it does turn
  /// out to broadcast, this takes it out again.
  Vars upgrade(ops::Expansion& io) const;

  ops::ConvGeometry geometry;
  Packing packing = Method::direct;
  Index zero_taps = 0;  ///< If positive, it makes several pixels at once: see `make_convolution`
  Activation activation;
  Activation prologue;
  bool is_gated = false;  ///< The residual multiplies the result instead

  /// If set, this is a matrix product whose weights stay codes, as `pack_codes` lays them out.
  std::optional<ops::PackedMatrix> codes;
};

/// An `ops::GroupNorm`, with the same inputs, whose epilogue is an activation.
struct ActivatedGroupNorm {
  static constexpr std::string_view name = "GroupNorm";

  void infer(ops::Inference& io) const { io.set_like(0, 0); }

  Index groups;
  float epsilon;
  Activation activation;
};

/// One gradient of a convolution, from the gradient of the max pool that follows it.
struct PooledConvGradient {
  static constexpr std::string_view name = "PooledConvGradient";
  enum Input { source, pool_gradient, maxima };

  /// The gradient of one of these has the other as its `source`. Both are channels-last.
  enum class Of { weights, input };

  void infer(ops::Inference& io) const {
    io.set(0, DType::f32, of == Of::input ? input : ops::FilterGradient{geometry}.weight_dims());
  }

  ops::ConvGeometry geometry;
  Dims input;
  Of of;
};

/// An `ops::IntegerConv`, with the same inputs, whose weights are packed as `packing` says. If it
/// gives floats, its residual is floats that are added, and the activation follows.
struct PackedIntegerConv {
  static constexpr std::string_view name = "PackedIntegerConv";

  void infer(ops::Inference& io) const { conv.infer(io); }

  ops::IntegerConv conv;
  PackedIntegers packing;  ///< Without its words, which are the node's weights
  Activation activation;
};

/// An `ops::BatchedMatMul` of unsigned bytes less their zero points, which are scalars as the scale
/// is. The result is int32 without a scale, float32 with one, and bytes if there is a `range` too.
struct ByteMatMul {
  static constexpr std::string_view name = "ByteMatMul";
  enum Input { a, b, a_zero, b_zero, scale };

  void infer(ops::Inference& io) const {
    const DType dtype = range ? DType::u8 : io.has(scale) ? DType::f32 : DType::i32;
    io.set_dtype(0, dtype);
    io.set(0, dtype, ops::permuted(product.result(io), product.perm_y));
  }

  ops::BatchedMatMul product;
  std::optional<ByteRange> range;
};

/// ONNX's DynamicQuantizeLinear, in two passes over its input.
struct DynamicQuantize {
  static constexpr std::string_view name = "DynamicQuantize";

  void infer(ops::Inference& io) const {
    io.set(0, Type{DType::u8, io.type(0).dims});
    io.set(1, DType::f32, {});
    io.set(2, DType::u8, {});
  }
};

/// An `ops::Recurrence` of an LSTM, with the same inputs but for the weights and the bias.
struct IntegerRecurrence {
  static constexpr std::string_view name = "IntegerRecurrence";

  void infer(ops::Inference& io) const { layer.infer(io); }

  ops::Recurrence layer;
  std::vector<IntegerMatrix> matrices;
};

}  // namespace skerry::cpu
