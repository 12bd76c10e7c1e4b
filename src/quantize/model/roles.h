#pragma once

#include <string_view>

#include "core/graph/op.h"

namespace skerry::quantization {

/// What an operator is to the quantizer.
enum class Kind {
  floating,  ///< Stays in float
  input,     ///< No operator, but an input of the model
  layer,     ///< Multiplies by weights, if its second input is constant, and else computes
  computes,  ///< Its result needs a range of its own
  clamps,    ///< Becomes part of the step before it if it can, and else computes
  joins,     ///< Puts its operands side by side
  moves,     ///< Its results lie within its operand's range, and share its scale
};

struct OperatorRole {
  Kind kind = Kind::floating;

  /// How many of its first inputs are quantized. The others are sizes, indices or parameters.
  int operands = 0;

  /// Multiplying a channel of its operands by a positive number does the same to its result.
  bool keeps_channel_scales = false;

  /// The elementwise function that it is, if that is flat somewhere and has no parameters.
  double (*function)(double) = nullptr;

  /// It is quantized only for a target that lists it: a CPU would gain nothing for the loss.
  bool on_request = false;
};

OperatorRole role_of(const OpType& op);

}  // namespace skerry::quantization
