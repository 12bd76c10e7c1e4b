#pragma once

// Constant weights of 4 or 8 bits, brought from ONNX's forms into that of `PackedMatrix`.

#include "core/ops/lowered/packed_matmul.h"

namespace skerry::ops {

struct PackedWeights {
  /// The float32 weights of the filters that `indices` name, or with none of all. The depth is
  /// their last axis. Here the zero points may be floats, and the matrix may have any bits or
  /// block.
  Var unpacked(Var indices = {}) const;

  PackedMatrix matrix;
  Var codes;        ///< [filters, blocks, bytes]
  Var scales;       ///< [filters, blocks]
  Var zero_points;  ///< Like the scales, or none
};

/// The first `count` codes along the last axis of `bytes`, one to a byte.
Var unpack_codes(Var bytes, Index count, Index bits);

/// The matrix that a DequantizeLinear with these inputs and attributes gives. The codes have `bits`
/// bits, even if their type has more. None unless all is constant and well formed, and a scale is
/// for the whole matrix, for a filter, or for a suitable block along `depth_axis`.
std::optional<PackedWeights> pack_weights(Var codes, Var scale, Var zero,
                                          const Attributes& attributes, int depth_axis, int bits);

}  // namespace skerry::ops
