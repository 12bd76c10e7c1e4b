// The convolution kernels apply a bias, a residual and an activation while their sums are in
// registers, in that order. This rule moves each step of an expression that fits that form into the
// layer whose result it reads, and leaves the other steps as an expression of their own.
//
// A layer's result that the expression reads twice stays as it is, or the layer would run twice.

#include "backends/cpu/lower/rules.h"
#include "core/ops/lowered/layers.h"
#include "core/passes/match.h"

namespace skerry::cpu {
namespace {

using ops::Expression;

/// The layer, if it has no activation yet, after which nothing more can follow.
template <class Layer>
const Layer* open_layer(const Node* node) {
  const Layer* layer = ops::as<Layer>(node);
  if constexpr (std::same_as<Layer, PackedConv>) {
    if (layer != nullptr && layer->is_gated) return nullptr;
  }
  return layer != nullptr && layer->activation.kind == Activation::Kind::none ? layer : nullptr;
}

template <class Layer>
Var with_activation(Rewriter& r, const Node* node, const Expression::Step& step) {
  if (open_layer<Layer>(node) == nullptr) return {};
  Layer fused = *ops::as<Layer>(*node);
  fused.activation = step.activation;
  return passes::rebuild_as(std::move(fused), r, *node, r.inputs_of(*node),
                            format("{}+{}", node->label, step.op));
}

Var with_integer_residual(Rewriter& r, const Node& node, Var addend) {
  constexpr int residual = ops::IntegerConv::residual;
  if (r.in(node, residual) || r.out(node).dims() != addend.dims()) return {};
  Vars inputs = r.inputs_of(node);
  inputs.resize(residual + 1);
  inputs[residual] = addend;
  return passes::rebuild_as(*ops::as<PackedIntegerConv>(node), r, node, inputs,
                            node.label + "+Add");
}

Var with_addend(Rewriter& r, const Node* node, Var addend) {
  using enum PackedConv::Input;
  if (open_layer<PackedIntegerConv>(node) != nullptr && addend)
    return with_integer_residual(r, *node, addend);
  const auto* conv = open_layer<PackedConv>(node);
  if (conv == nullptr || !addend) return {};
  const Var y = r.out(*node);
  Vars inputs = r.inputs_of(*node);
  inputs.resize(shift + 1);
  if (passes::runs_along(addend, y, -1) && (addend.is_constant() || !inputs[bias])) {
    const Var row = passes::as_row(addend, y.dims().back().value());
    inputs[bias] = inputs[bias] ? inputs[bias] + row : row;
    return rebuild(r, *node, inputs, {})[0];
  }
  if (inputs[residual] || conflict(y.dims(), addend.dims())) return {};
  // Against a size that is open, a size of 1 most likely broadcasts.
  for (int axis = 1; axis < y.rank(); ++axis) {
    if ((y.dims()[axis] == 1) != (addend.dims()[axis] == 1)) return {};
  }
  inputs[residual] = addend;
  return passes::rebuild_as(*conv, r, *node, inputs, node->label + "+Add");
}

/// A product and its activation, times another of the same shape: the middle of a gated MLP.
Var with_gate(Rewriter& r, Var y, Var factor) {
  using enum PackedConv::Input;
  const Node* node = r.sole_producer(y);
  const auto* conv = ops::as<PackedConv>(node);
  if (conv == nullptr || conv->geometry.axes() > 0 || r.in(*node, residual) ||
      !passes::is_f32(factor) || factor == y || factor.dims() != y.dims()) {
    return {};
  }
  PackedConv gated = *conv;
  gated.is_gated = true;
  Vars inputs = r.inputs_of(*node);
  inputs.resize(shift + 1);
  inputs[residual] = factor;
  return passes::rebuild_as(std::move(gated), r, *node, inputs, node->label + "+Mul");
}

/// `step` of `y`, and of `addend` if it is an Add or a Mul, as part of the layer that computes `y`.
/// There may be a Reshape between the two. None if that cannot be.
Var merged(Rewriter& r, const Expression::Step& step, Var y, Var addend) {
  if (!step.is_activation() && step.op == Op::Mul) return with_gate(r, y, addend);
  const Node* view = r.sole_producer(y, Op::Reshape);
  const Var source = view != nullptr ? r.in(*view, 0) : y;
  const Node* layer = r.sole_producer(source);
  Var result;
  if (step.is_activation()) {
    result = with_activation<PackedConv>(r, layer, step);
    if (!result) result = with_activation<PackedIntegerConv>(r, layer, step);
    if (!result) result = with_activation<ActivatedGroupNorm>(r, layer, step);
  } else if (view == nullptr) {
    result = with_addend(r, layer, addend);
  } else if (open_layer<PackedConv>(layer) != nullptr && addend && addend.dims() == y.dims()) {
    result = with_addend(r, layer, passes::reshape_to(addend, source.dims()));
  }
  if (!result || view == nullptr) return result;
  return rebuild(r, *view, {result, r.in(*view, 1)}, view->attributes)[0];
}

}  // namespace

Vars merge_epilogues(Rewriter& r, const Node& node) {
  if (const auto* norm = ops::as<ops::GroupNorm>(node))
    return {
        ops::emit(ActivatedGroupNorm{norm->groups, norm->epsilon}, r.inputs_of(node), node.label)};
  const auto* expression = ops::as<Expression>(node);
  if (expression == nullptr || expression->reduction) return {};
  const std::vector<int> reads = expression->count_reads();
  const Vars inputs = passes::input_values(r, node, *expression);
  Vars values = inputs;
  for (int i = 0; i <= expression->last(); ++i) {
    const Expression::Step& step = expression->steps[i];
    if (!step.is_activation() && step.op != Op::Add && step.op != Op::Mul) continue;
    const std::vector<int>& in = step.arguments;
    for (std::size_t k = 0; k < in.size() && !values[i]; ++k) {
      if (!values[in[k]] || reads[in[k]] > 1) continue;
      const Var addend =
          in.size() > 1 ? passes::value_of(r, *expression, values, in[1 - k]) : Var();
      values[i] = merged(r, step, values[in[k]], addend);
    }
  }
  return values == inputs ? Vars() : Vars{passes::emit_steps(*expression, values)};
}

void PackedConv::infer(ops::Inference& io) const {
  io.set_dtype(0, DType::f32);
  require(io.common_dtype(0, io.inputs() - 1) == DType::f32, "the input should be float32");
  const Dims y = geometry.output(io);
  io.set(0, DType::f32, io.has(residual) ? broadcast(y, io.dims(residual)) : y);
  if (io.outputs() > 1) io.set(1, DType::f32, {y[0], y[1], 1, y[3]});
}

Vars PackedConv::upgrade(ops::Expansion& io) const {
  if (!io.has(residual) || !io.type(x).dims || !conflict(geometry.output(io), io.dims(residual)))
    return {};
  PackedConv bare = *this;
  bare.activation = {};
  const Var product = ops::emit(
      std::move(bare), {io[x], io[weights], io[bias], {}, io[scale], io[shift]}, io.node().label);
  ops::Expression rest = {{{.input = 0},
                           {.input = 1},
                           {.op = Op::Add, .arguments = {0, 1}, .arithmetic = Arithmetic::add}}};
  if (activation.kind != Activation::Kind::none)
    rest.steps.push_back({.op = Op::other, .arguments = {rest.last()}, .activation = activation});
  return {ops::emit(std::move(rest), {product, io[residual]}, "Add")};
}

}  // namespace skerry::cpu
