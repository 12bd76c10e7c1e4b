#pragma once

#include "core/base/function_ref.h"
#include "core/base/shape.h"
#include "core/graph/op.h"

namespace skerry::quantization {

/// How the quantizer treats an operator.
enum class Kind {
  floating,  ///< Stays in float
  input,     ///< No operator, but an input of the model
  layer,     ///< Has weights if its second input is constant; else as `computes`
  computes,  ///< Its result needs a range of its own
  clamps,    ///< Fused into the step before it if possible; else as `computes`
  joins,     ///< Puts its operands side by side
  moves,     ///< Its results lie within its operand's range, and share its scale
};

struct OperatorRole {
  Kind kind = Kind::floating;

  /// How many of its first inputs are quantized. The others are sizes, indices or parameters.
  int operands = 0;

  /// Multiplying a channel of its operands by a positive number does the same to its result.
  bool keeps_channel_scales = false;

  /// It is quantized only for a target that lists it, since a CPU would lose accuracy and gain no
  /// speed.
  bool on_request = false;
};

OperatorRole role_of(const OpType& op);

/// The multiply-adds of a convolution, a matrix product or a recurrent layer, and 0 for any other
/// operator. `input` gives an input's shape by its position, or an empty shape if that is unknown.
double multiply_adds(const OpType& op, FunctionRef<Shape(int)> input, const Shape& result);

}  // namespace skerry::quantization
