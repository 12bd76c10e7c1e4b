#pragma once

#include "backends/gpu/bind/binders.h"
#include "backends/gpu/bind/expression/formula.h"

namespace skerry::gpu {

/// The node's inputs from `first` on.
std::vector<ShapedOperand> shaped_inputs(const Binding& io, int first = 0);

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

  /// Stores results as they are into `destination`, for a step that is not the layer's last.
  Epilogue(const Binding& io, const Operand& destination)
      : io_(io), inputs_{{destination, {destination.size}}}, is_fused_(false) {}

  /// Gives the kernel `finish(int i, float value)` for result `i`, and `finish4(int i, vec4
  /// values)`, where 4 must divide `i`. It also gets math.glsl. The other names start with
  /// `epilogue`.
  ///
  /// A compiler may not move a load above a store. So a thread with many results waits less if it
  /// takes them all through `epilogue4(i, values)` first, and then calls `store4_epilogue_y(i,
  /// values)` for each. There are also `epilogue` and `store_epilogue_y`.
  void attach(Launch& launch) const;

  /// The node's kernel. If the expression broadcasts the results to a larger shape, it is not
  /// fused, and this adds a launch for it.
  Kernel kernel(Launches launches) const;

 private:
  const Binding& io_;
  std::optional<ops::Expression> expression_;
  std::vector<ShapedOperand> inputs_;  // Of the expression. The layer stores into the first
  bool is_fused_;
};

}  // namespace skerry::gpu
