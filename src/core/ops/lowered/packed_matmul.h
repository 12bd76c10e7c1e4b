#pragma once

// A product of float32 activations with weights that stay quantized to 4 or 8 bits. A back end
// unpacks them as it multiplies, so a language model's step reads a fraction of the bytes.

#include "core/ops/lowered/conv.h"

namespace skerry::ops {

/// The sizes of a matrix of unsigned codes, laid out as in ONNX Runtime's MatMulNBits. Each filter
/// has `blocks()` whole blocks of codes, low bits first, and for each block a float32 scale and a
/// zero point of one byte. A weight is `(code - zero_point) * scale`.
struct PackedMatrix {
  /// A block is a multiple of this many codes, so that it is whole words of 32 bits.
  static constexpr Index block_unit = 8;

  Index blocks() const { return divide_up(depth, block); }
  Index block_bytes() const { return block * bits / 8; }

  /// The zero point of a matrix that is given none.
  int middle() const { return 1 << (bits - 1); }

  ConvGeometry geometry() const { return {{.out_channels = filters, .in_channels = depth}}; }

  Index filters;
  Index depth;
  int bits;  ///< 4 or 8
  Index block;
  bool may_round_inputs = false;  ///< To int8, with a scale for each block
  bool has_zero_points = false;   ///< For a back end that lays them out with the codes
};

/// `epilogue(x * weights + bias)`, where the last axis of `x` is the matrix's depth. The codes, the
/// scales and the zero points are constants of any shape. The epilogue is like that of a `Conv`.
struct PackedMatMul {
  static constexpr std::string_view name = "PackedMatMul";
  static constexpr Traits traits = never_folded;
  enum Input { x, codes, scales, zero_points, bias, first_operand };

  void infer(Inference& io) const;

  PackedMatrix matrix;
  std::optional<Expression> epilogue;
};

}  // namespace skerry::ops
