#pragma once

// A graph as an accelerator sees it: layers on integers, with no QuantizeLinear or
// DequantizeLinear between them.

#include "core/passes/quantized/match_layer.h"

namespace skerry::offload {

/// A tensor as one layer reads or writes it. Layers that share an `id` share the numbers, though
/// a model may give each reader another scale.
struct Operand {
  ValueId id = no_value;  ///< `no_value` if an optional operand is left out
  std::string name;
  Shape shape;
  QuantParams quant = {DType::undefined};  ///< One zero point; only a constant has several scales
  Tensor data;                             ///< The numbers of a constant

  explicit operator bool() const { return id != no_value; }
  bool is_constant() const { return data.has_value(); }
  int rank() const { return static_cast<int>(shape.size()); }
  Index size() const { return element_count(shape); }
  Index bytes() const { return size() * static_cast<Index>(size_of(quant.dtype)); }

  /// The elements of a constant, dequantized.
  std::vector<double> reals() const;
};

/// One operator, in the newest opset, with the bias and the clamp that follow it. Where a model
/// only rounds a tensor to another scale, that is an Identity without `nodes`.
struct Layer {
  std::string name;
  OpType op;
  Attributes attributes;
  Strings nodes;  ///< The names of the model's nodes that it stands for

  /// In ONNX's order. The bias that follows a MatMul is its third.
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;

  /// The result is clamped to these real numbers before it is rounded. A Relu or Clip that is a
  /// layer of its own has its bounds here too.
  passes::Clamp clamp;

  /// Input `i`, or an operand that is left out if there is no such input.
  const Operand& in(std::size_t i) const;
  const Operand& out() const { return outputs[0]; }

  /// The multiply-adds of a convolution, a matrix product or a recurrent layer; else 0.
  Index macs() const;

  /// Throws unless every input but the first is constant. `what` names them and ends in a verb, as
  /// in "bias is".
  void require_constants(std::string_view what) const;
};

/// What one call of an accelerator computes. Layers are in an order in which they can run.
struct Subnet {
  std::vector<Layer> layers;
  std::vector<Operand> inputs;   ///< Not the constants; may be empty only if `layers` is
  std::vector<Operand> outputs;  ///< Each is a layer's, which later layers may read too
};

}  // namespace skerry::offload
