#pragma once

#include "backends/gpu/bind/binders.h"
#include "core/ops/lowered/expression.h"

namespace skerry::gpu {

/// An operand with the shape that it broadcasts from.
struct ShapedOperand {
  Operand elements;
  Shape shape;
};

/// A launch that computes `expression`, which has no reduction, for each element of `result`.
Launch expression_launch(const Binding& io, const ops::Expression& expression,
                         std::span<const ShapedOperand> inputs, const ShapedOperand& result);

/// Takes a layer's results through its epilogue, if it has one, into output 0.
class Epilogue {
 public:
  /// `shape` is that of the layer's own results, which are the expression's input 0. Its other
  /// inputs are the node's from `first_operand` on. Calls `io.allow_row_stride`.
  Epilogue(Binding& io, const std::optional<ops::Expression>& expression, int first_operand,
           const Shape& shape);

  /// Gives the kernel `finish(int i, float value)` for result `i`, and `finish4(int i, vec4
  /// values)`, where 4 must divide `i`. The names that it adds start with `epilogue` or `EPILOGUE`.
  void attach(Launch& launch) const;

  /// The node's kernel. If the expression broadcasts the results to a larger shape, it is not
  /// fused, and this adds a launch for it.
  Kernel kernel(Launches launches) const;
};

}  // namespace skerry::gpu
