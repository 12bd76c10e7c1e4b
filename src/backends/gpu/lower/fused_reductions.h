#pragma once

#include "core/ops/lowered/expression.h"

namespace skerry::gpu {

/// Float32 nodes that read one another, and whose reductions all have the same axes and keep them.
struct FusedReductions {
  static constexpr std::string_view name = "FusedReductions";

  /// Its inputs and outputs together. Their addresses must fit a launch's arguments.
  static constexpr int max_operands = 12;

  struct Part {
    enum class Kind { expression, softmax, layer_normalization };

    Kind kind = Kind::expression;
    ops::Expression expression;
    float epsilon = 0;

    /// These count through the node's inputs, and then through the parts.
    std::vector<int> arguments;
  };

  void infer(ops::Inference& io) const;

  std::bitset<max_rank> axes;
  std::vector<Part> parts;
  std::vector<int> results;  ///< The part of each output
};

}  // namespace skerry::gpu
