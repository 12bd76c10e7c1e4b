// Makes an expression the epilogue of the layer that it reads, or the prologue of the layer that
// reads it, so that the tensor between the two need not be stored.
//
// This pass attaches whole expressions, and knows no kernel. A back end whose kernels take only
// some forms splits them off again, and merges back the steps that suit it.

#include "core/ops/lowered/layers.h"
#include "core/ops/lowered/packed_matmul.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

using ops::Conv;
using ops::Expression;
using ops::GroupNorm;
using ops::PackedMatMul;

/// Appends the inputs of `expression` but the first to those of a layer.
template <class Layer>
Vars with_operands(Vars inputs, const Vars& of_expression) {
  inputs.resize(std::max<std::size_t>(inputs.size(), Layer::first_operand));
  inputs.insert(inputs.end(), of_expression.begin() + 1, of_expression.end());
  return inputs;
}

template <class Layer>
Var as_epilogue(Rewriter& r, const Node& node, const Expression& expression, int input) {
  const Node* before = r.sole_producer(r.in(node, input));
  const Layer* layer = ops::as<Layer>(before);
  if (layer == nullptr || layer->epilogue || is_broadcast(r.out(*before), r.out(node))) return {};
  Layer fused = *layer;
  fused.epilogue = expression;
  fused.epilogue->node_name = node.name;
  Vars operands = r.inputs_of(node);
  std::swap(operands[0], operands[input]);
  for (Expression::Step& step : fused.epilogue->steps)
    step.input = step.input == input ? 0 : step.input == 0 ? input : step.input;
  return rebuild_as(std::move(fused), r, *before,
                    with_operands<Layer>(r.inputs_of(*before), operands),
                    before->label + "+" + node.label);
}

Vars with_prologue(Rewriter& r, const Node& node, const Conv& conv) {
  const Node* before = r.sole_producer(r.in(node, Conv::x));
  const auto* expression = ops::as<Expression>(before);
  if (expression == nullptr || expression->reduction || conv.prologue || conv.epilogue) return {};
  Conv fused = conv;
  fused.prologue = *expression;
  fused.prologue->node_name = before->name;
  Vars inputs = with_operands<Conv>(r.inputs_of(node), r.inputs_of(*before));
  inputs[Conv::x] = r.in(*before, 0);
  return {ops::emit(std::move(fused), inputs, before->label + "+" + node.label)};
}

/// Makes a node of an expression whose inputs are `first`, and those of `layer` from `next` on.
Var detached(Rewriter& r, const Node& layer, const Expression& expression, Var first, int next) {
  Vars inputs = {first};
  while (std::ssize(inputs) < expression.inputs()) inputs.push_back(r.in(layer, next++));
  r.name_new_nodes(expression.node_name);
  const Var y = ops::emit(expression, inputs, expression.label());
  r.name_new_nodes(layer.name);
  return y;
}

/// `x` is what the bare layer reads, and the epilogue's operands start at input `next`.
template <class Layer>
Vars without_epilogue(Rewriter& r, const Node& node, Layer layer, Var x, std::string label,
                      int next) {
  const std::optional<Expression> epilogue = std::exchange(layer.epilogue, {});
  if (epilogue) label.resize(label.size() - epilogue->label().size() - 1);
  Vars inputs = r.inputs_of(node);
  inputs.resize(Layer::first_operand);
  inputs[Layer::x] = x;
  const Var y = ops::emit(std::move(layer), inputs, std::move(label));
  return {epilogue ? detached(r, node, *epilogue, y, next) : y};
}

}  // namespace

Vars fuse_epilogues(Rewriter& r, const Node& node) {
  if (const auto* conv = ops::as<Conv>(node)) return with_prologue(r, node, *conv);
  const auto* expression = ops::as<Expression>(node);
  if (expression == nullptr || expression->reduction) return {};
  for (int input = 0; input < std::ssize(node.inputs); ++input) {
    if (const Var y = as_epilogue<Conv>(r, node, *expression, input)) return {y};
    if (const Var y = as_epilogue<PackedMatMul>(r, node, *expression, input)) return {y};
    if (const Var y = as_epilogue<GroupNorm>(r, node, *expression, input)) return {y};
  }
  return {};
}

Vars split_off_expressions(Rewriter& r, const Node& node) {
  const Var x = r.in(node, 0);
  if (const auto* norm = ops::as<GroupNorm>(node); norm != nullptr && norm->epilogue)
    return without_epilogue(r, node, *norm, x, node.label, GroupNorm::first_operand);
  if (const auto* packed = ops::as<PackedMatMul>(node); packed != nullptr && packed->epilogue)
    return without_epilogue(r, node, *packed, x, node.label, PackedMatMul::first_operand);
  const auto* conv = ops::as<Conv>(node);
  if (conv == nullptr || (!conv->prologue && !conv->epilogue)) return {};
  const std::optional<Expression>& prologue = conv->prologue;
  Conv rest = *conv;
  rest.prologue.reset();
  return without_epilogue(r, node, std::move(rest),
                          prologue ? detached(r, node, *prologue, x, Conv::first_operand) : x,
                          node.label.substr(prologue ? prologue->label().size() + 1 : 0),
                          conv->first_epilogue_operand());
}

}  // namespace skerry::passes
