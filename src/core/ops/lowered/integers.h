#pragma once

// The lowered operators of quantized graphs. Between layers, 8-bit activations are unsigned bytes,
// and images are channels-last.

#include <optional>

#include "core/base/math/requantization.h"
#include "core/graph/quant_params.h"
#include "core/ops/lowered/conv.h"

namespace skerry::ops {

/// `x / scale`, rounded to even, plus the zero point, saturated to the 8 or 16 bits of `to`. All
/// inputs are float32, and the last two broadcast to `x`. NaN becomes the least value.
struct Quantize {
  static constexpr std::string_view name = "Quantize";
  static constexpr Traits traits = elementwise;
  enum Input { x, scale, zero_point };

  void infer(Inference& io) const;
  Vars gradient(Backward& io) const;

  DType to;
};

/// `(x - zero_point) * scale` in float32. The last two inputs are float32, and broadcast to `x`.
struct Dequantize {
  static constexpr std::string_view name = "Dequantize";
  static constexpr Traits traits = elementwise;
  enum Input { x, scale, zero_point };

  void infer(Inference& io) const;
  Vars gradient(Backward& io) const;

  /// It is not folded although its inputs are constant, so that an integer operator can still take
  /// the integers.
  bool keeps_integers = false;
};

inline bool keeps_integers(const Node* node) {
  const auto* dequantize = as<Dequantize>(node);
  return dequantize != nullptr && dequantize->keeps_integers;
}

/// An ONNX DequantizeLinear that only layers and sums read. If its input turns out to be a constant
/// of 8 to `most_bits` bits, it expands to a `Dequantize` that keeps those integers.
struct DequantizeWeights {
  static constexpr std::string_view name = "DequantizeWeights";
  static constexpr Traits traits = keeps_half;

  Vars expand(Expansion& io) const;

  Attributes attributes;
  int most_bits;
};

/// A convolution or a matrix product of bytes, with constant 8-bit weights as the model has them:
/// `((x - zero_point) * (weights - weight_zero_points) + bias) * scale + shift`. The result is
/// int32 without a scale, float32 with one, and bytes if there is a `range` too. The CPU's own rule
/// also makes one of int16 and its zero point.
struct IntegerConv {
  static constexpr std::string_view name = "IntegerConv";
  static constexpr Traits traits = never_folded;
  enum Input { x, weights, zero_point, bias, scale, shift, residual };

  void infer(Inference& io) const;

  ConvGeometry geometry;
  Ints weight_zero_points;  ///< One for each filter
  std::optional<ByteRange> range;

  // Bytes then go through the table, if there is one, and are combined with the residual.
  Tensor table;
  Combination combination;
};

/// Any function of one byte, as a table of 256 entries. The result has the table's type.
struct Lookup {
  static constexpr std::string_view name = "Lookup";
  static constexpr Traits traits = elementwise;

  void infer(Inference& io) const { io.set(0, Type{table.dtype(), io.type(0).dims}); }

  Tensor table;
};

/// A sum or a product of two tensors of bytes, which broadcast.
struct Combine {
  static constexpr std::string_view name = "Combine";
  static constexpr Traits traits = elementwise;

  void infer(Inference& io) const;

  Combination how;
};

/// The same combination for operands in the other order.
Combination swapped(Combination how);

/// The float32 mean of quantized bytes over the axes `first` to `end - 1`, which are kept.
struct ByteMean {
  static constexpr std::string_view name = "ByteMean";

  void infer(Inference& io) const;

  int first;
  int end;
  QuantParams input;
};

}  // namespace skerry::ops
