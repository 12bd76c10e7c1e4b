// Softmax and the normalizations, as stages of formulas and reductions.

#include "core/ops/nn/normalization.h"

#include <algorithm>

#include "backends/gpu/bind/expression/epilogue.h"
#include "backends/gpu/bind/expression/stages.h"
#include "backends/gpu/lower/fused_reductions.h"
#include "core/base/mapped.h"
#include "core/ops/lowered/layers.h"

namespace skerry::gpu {
namespace {

using StageIds = std::vector<Stages::Id>;

Stages::Id add_softmax(Stages& stages, Stages::Id x) {
  const auto peak = stages.reduce(Reduction::maximum, returning("x0"), {x});
  const auto power = stages.map(returning("quick_exp_f32(x0 - x1)"), {x, peak});
  const auto factor =
      stages.reduce(Reduction::sum, returning("x0"), {power}, "div_f32(1.0f, total)");
  return stages.map(returning("x0 * x1"), {power, factor});
}

/// The mean of `x`, and the inverse of its spread.
StageIds add_statistics(Stages& stages, Stages::Id x, float epsilon) {
  const auto mean = stages.reduce(Reduction::mean, returning("x0"), {x});
  return {mean, stages.reduce(Reduction::mean, returning("(x0 - x1) * (x0 - x1)"), {x, mean},
                              format("inversesqrt(total + {})", float_literal(epsilon)))};
}

/// The `arguments` are the input, the scale and perhaps the bias.
Stages::Id add_layer_normalization(Stages& stages, const StageIds& arguments, float epsilon) {
  StageIds all = add_statistics(stages, arguments[0], epsilon);
  all.insert(all.end(), arguments.begin(), arguments.end());
  return stages.map(returning(all.size() == 5 ? "(x2 - x0) * x1 * x3 + x4" : "(x2 - x0) * x1 * x3"),
                    all);
}

/// The node's only output is the stage `y`, which comes last.
Kernel kernel_in_place(Binding& io, Stages& stages, Stages::Id y) {
  stages.store(y, io.out());
  for (int i = 0; i < io.inputs(); ++i) {
    if (io.has(i) && io.dtype(i) == DType::f32 && io.shape(i) == io.out_shape())
      io.allow_overwrite(i);
  }
  return io.kernel(stages.launches(io));
}

StageIds add_inputs(Stages& stages, const Binding& io) {
  return mapped(shaped_inputs(io), [&](const ShapedOperand& x) { return stages.input(x); });
}

Kernel bind(const ops::Softmax& /*op*/, Binding& io) {
  io.describe("softmax");
  Stages stages(ops::AxisSet().set(io.rank(0) - 1));
  return kernel_in_place(io, stages, add_softmax(stages, add_inputs(stages, io)[0]));
}

Kernel bind(const ops::LayerNormalization& op, Binding& io) {
  io.describe("normalize");
  Stages stages(ops::AxisSet().set(io.rank(0) - 1));
  return kernel_in_place(io, stages,
                         add_layer_normalization(stages, add_inputs(stages, io), op.epsilon));
}

Kernel bind(const FusedReductions& op, Binding& io) {
  using enum FusedReductions::Part::Kind;
  io.describe("fused reductions");
  Stages stages(op.axes);
  StageIds values = add_inputs(stages, io);
  for (const FusedReductions::Part& part : op.parts) {
    const StageIds arguments = mapped(part.arguments, [&](int k) { return values[k]; });
    if (part.kind != expression) {
      values.push_back(part.kind == softmax
                           ? add_softmax(stages, arguments[0])
                           : add_layer_normalization(stages, arguments, part.epsilon));
      continue;
    }
    const auto operands = mapped(part.arguments, [&](int k) {
      return ShapedOperand{k < io.inputs() ? io.in(k) : io.out()};
    });
    Formula formula = formula_of(part.expression, operands);
    const auto& reduction = part.expression.reduction;
    values.push_back(reduction ? stages.reduce(reduction->op, std::move(formula), arguments)
                               : stages.map(std::move(formula), arguments));
  }
  if (op.results.size() == 1) return kernel_in_place(io, stages, values.back());
  for (int i = 0; const int part : op.results)
    stages.store(values[io.inputs() + part], io.out(i++));
  return io.kernel(stages.launches(io));
}

/// The channels become two axes: the groups, and the members of one.
Kernel bind(const ops::GroupNorm& op, Binding& io) {
  using In = ops::GroupNorm::Input;
  io.describe("normalize");
  const int rank = static_cast<int>(io.out_shape().size());
  const int batch_axis = rank - io.rank(In::x);
  ops::AxisSet axes = ~ops::AxisSet() << (batch_axis + 1);
  Stages stages(axes.reset(rank - 1));
  const auto add_grouped = [&](int i) {
    Shape shape = io.shape(i);
    shape.insert(shape.begin(), rank - shape.size(), 1);
    const Index groups = shape.back() == io.shape(In::x).back() ? op.groups : 1;
    shape.back() /= groups;
    shape.insert(shape.end() - 1, groups);
    return stages.input({io.in(i), shape});
  };

  // The epilogue's formula takes the arguments that it would take alone, and the layer's follow.
  StageIds arguments = {add_grouped(In::x)};
  std::vector<ShapedOperand> operands = shaped_inputs(io, In::first_operand);
  operands.insert(operands.begin(), {io.in(In::x)});
  for (int i = In::first_operand; i < io.inputs(); ++i) arguments.push_back(add_grouped(i));
  const std::size_t n = arguments.size();
  Formula formula = op.epilogue ? formula_of(*op.epilogue, operands) : returning("x0");
  formula.body.insert(0, format("  x0 = (x0 - x{}) * x{} * x{} + x{};\n", n, n + 1, n + 2, n + 3));
  for (const Stages::Id id : add_statistics(stages, arguments[0], op.epsilon))
    arguments.push_back(id);
  arguments.insert(arguments.end(), {add_grouped(In::scale), add_grouped(In::shift)});
  return kernel_in_place(io, stages, stages.map(std::move(formula), arguments));
}

}  // namespace

Binders normalization_binders() {
  return {binder<ops::Softmax, bind>(), binder<ops::LayerNormalization, bind>(),
          binder<FusedReductions, bind, takes_any>(), binder<ops::GroupNorm, bind>()};
}

}  // namespace skerry::gpu
