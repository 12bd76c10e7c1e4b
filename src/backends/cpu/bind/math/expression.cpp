#include <cmath>

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/bind/math/rows.h"
#include "backends/cpu/expression/expression_kernel.h"

namespace skerry::cpu {
namespace {

using ops::Expression;

RowFunction float_row(Op op) {
  if (op != Op::Pow) return unary_row(op, DType::f32);
  return row_function<float, float>([](float x, float y) { return std::pow(x, y); });
}

/// At first only the inputs lie in memory.
ExpressionKernel::Layout layout_of(const Expression& expression, const Binding& io) {
  ExpressionKernel::Layout layout{
      .shape = expression.reduction
                   ? to_shape(ops::broadcast_inputs(io, io.dims(0), 1, io.inputs()))
                   : io.out_shape()};
  for (int i = 0; i <= expression.last(); ++i) {
    const Expression::Step& step = expression.steps[i];
    for (const int argument : step.arguments) layout.axes[i] |= layout.axes[argument];
    if (step.input < 0) continue;
    layout.in_memory[i] = true;
    layout.bools[i] = io.dtype(step.input) == DType::boolean;
    const Dims& dims = io.dims(step.input);
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] != 1) layout.axes[i] |= 1U << (layout.shape.size() - dims.size() + axis);
    }
  }
  return layout;
}

/// The steps that a later one broadcasts. Sizes that were open when the steps were fused can turn
/// out to be 1.
StepSet broadcast_steps(const Expression& expression, const ExpressionKernel::Layout& layout) {
  StepSet found;
  for (int i = 0; i <= expression.last(); ++i) {
    for (const int argument : expression.steps[i].arguments) {
      const bool is_computed = !expression.steps[argument].arguments.empty();
      if (is_computed && layout.axes[argument] != layout.axes[i]) found[argument] = true;
    }
  }
  return found;
}

ExpressionKernel::Addresses addresses_of(const Expression& expression, const Frame& f) {
  ExpressionKernel::Addresses operands;
  for (int i = 0; i <= expression.last(); ++i) {
    if (expression.steps[i].input >= 0) operands[i] = f.in(expression.steps[i].input);
  }
  return operands;
}

/// Each element counts as a line. Slices are rows, as they are for the steps around it, unless
/// those are very long.
void slice_expression(const Expression& expression, const ExpressionKernel& kernel, Binding& io) {
  const Index row = io.out_shape().back();
  Slicing slicing = {.lines = {.size = io.out_size(), .out = io.out_size()},
                     .unit = row <= 16384 ? row : 256};
  for (int i = 0; i < io.inputs(); ++i) {
    if (io.dtype(i) == DType::f32 && io.size(i) == io.out_size()) slicing.aligned |= 1U << i;
  }
  slicing.kernel = [&expression, kernel](const Frame& f, Index begin, Index end) {
    kernel.run({begin, end}, addresses_of(expression, f), f.out<float>());
  };
  io.slice(std::move(slicing));
}

Kernel bind_expression(const Expression& expression, Binding& io) {
  /// A step that is computed once, into scratch memory, and not again for each position.
  struct Hoisted {
    int step;
    ExpressionKernel evaluator;
    Index offset;
  };
  ExpressionKernel::Layout layout = layout_of(expression, io);
  const StepSet broadcast = broadcast_steps(expression, layout);
  std::vector<Hoisted> hoisted;
  for (int i = 0; i < expression.last(); ++i) {
    if (!broadcast[i]) continue;
    const ExpressionKernel evaluator(io.kernels(), expression, i, layout, float_row);
    hoisted.push_back({i, evaluator, io.scratch(evaluator.output_size() * Index{sizeof(float)})});
    layout.in_memory[i] = true;
  }
  ExpressionKernel last(io.kernels(), expression, expression.last(), layout, float_row);
  const Index scratch = io.scratch(last.scratch_size() * Index{sizeof(float)});
  for (int i = 0; i < io.inputs() && !expression.reduction; ++i) {
    if (io.dtype(i) == DType::f32) io.allow_overwrite(i);
  }
  if (!expression.reduction && hoisted.empty() && io.is_worth_slicing())
    slice_expression(expression, last, io);
  io.describe(expression.reduction ? "reduce" : "elementwise");

  return
      [&expression, hoisted = std::move(hoisted), last = std::move(last), scratch](const Frame& f) {
        ExpressionKernel::Addresses operands = addresses_of(expression, f);
        for (const auto& [step, evaluator, offset] : hoisted) {
          evaluator.run(f.pool, operands, f.scratch<float>(offset), nullptr);
          operands[step] = f.scratch(offset);
        }
        last.run(f.pool, operands, f.out<float>(), f.scratch<float>(scratch));
      };
}

}  // namespace

Binders expression_binders() { return {binder<Expression, bind_expression>()}; }

}  // namespace skerry::cpu
