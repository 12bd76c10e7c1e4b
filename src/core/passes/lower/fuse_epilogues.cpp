#include <algorithm>
#include <cmath>

#include "core/ops/lowered/layer_attributes.h"
#include "core/ops/lowered/layers.h"
#include "core/ops/registry.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

/// The `Layer` that computes `y`, if nothing else reads `y` and it has no activation yet.
template <class Layer>
const Node* open_layer(Rewriter& r, Var y) {
  const Node* node = r.sole_producer(y);
  const auto* layer = ops::as<Layer>(node);
  return layer != nullptr && layer->activation.kind == Activation::Kind::none ? node : nullptr;
}

Vars fuse_addend(Rewriter& r, Var y, Var addend) {
  using enum ops::Conv::Input;
  const Node* conv = open_layer<ops::Conv>(r, y);
  if (conv == nullptr || !is_f32(addend)) return {};
  Vars inputs = r.inputs_of(*conv);
  inputs.resize(residual + 1);
  if (runs_along(addend, y, -1) && (addend.is_constant() || !inputs[bias])) {
    const Var row = as_row(addend, y.dims().back().value());
    inputs[bias] = inputs[bias] ? inputs[bias] + row : row;
    return rebuild(r, *conv, inputs, {});
  }
  if (inputs[residual] || conflict(y.dims(), addend.dims())) return {};
  // Against a size that is not known, 1 most likely broadcasts.
  for (int axis = 0; axis < y.rank(); ++axis) {
    if ((y.dims()[axis] == 1) != (addend.dims()[axis] == 1) && axis > 0) return {};
  }
  inputs[residual] = addend;
  return {rebuild_as(*ops::as<ops::Conv>(conv), r, *conv, inputs, conv->label + "+Add")};
}

Vars fuse_scale_and_shift(Rewriter& r, Var y, Var shift) {
  const Node* multiply = r.sole_producer(y, Op::Mul);
  if (multiply == nullptr || !shift.is_constant()) return {};
  for (const auto& [x, scale] : both_orders(r, *multiply)) {
    if (!scale.is_constant() || !runs_along(scale, x, -1) || !runs_along(shift, x, -1)) continue;
    const Index channels = x.dims().back().value();
    if (channels < cpu::as_cpu(r.options().host).kernels.lanes / 2) continue;
    return {call(Op::skerry_Affine, {x, as_row(scale, channels), as_row(shift, channels)},
                 {{"label", "Mul+Add"}})};
  }
  return {};
}

template <class Layer>
Var activated(Rewriter& r, Var y, const Node& function, const Activation& activation) {
  const Node* node = open_layer<Layer>(r, y);
  if (node == nullptr) return {};
  Layer layer = *ops::as<Layer>(node);
  layer.activation = activation;
  return rebuild_as(layer, r, *node, r.inputs_of(*node), format("{}+{}", node->label, function.op));
}

Vars fuse_activation(Rewriter& r, const Node& node, const Activation& activation) {
  const Var x = r.in(node, 0);
  const Node* view = r.sole_producer(x, Op::Reshape);
  const Var source = view != nullptr ? r.in(*view, 0) : x;
  Var y = activated<ops::Conv>(r, source, node, activation);
  if (!y) y = activated<ops::GroupNorm>(r, source, node, activation);
  if (const Node* affine = y ? nullptr : r.sole_producer(source, Op::skerry_Affine);
      affine != nullptr && !affine->attributes.has("activation")) {
    Attributes attributes = {{"label", format("{}+{}", label_of(*affine), node.op)}};
    ops::write_activation(attributes, activation);
    y = rebuild(r, *affine, r.inputs_of(*affine), attributes)[0];
  }
  if (y)
    return view != nullptr ? rebuild(r, *view, {y, r.in(*view, 1)}, view->attributes) : Vars{y};
  using enum Arithmetic;
  for (const auto& [op, arithmetic] :
       {std::pair{Op::Add, add}, {Op::Sub, subtract}, {Op::Mul, multiply}, {Op::Div, divide}}) {
    if (const Node* binary = r.sole_producer(x, op)) {
      Attributes attributes = {{"label", format("{}+{}", op, node.op)},
                               {"op", static_cast<int>(arithmetic)}};
      ops::write_activation(attributes, activation);
      return {call(Op::skerry_Arithmetic, r.inputs_of(*binary), attributes)};
    }
  }
  Attributes attributes = {{"label", node.op.name()}};
  ops::write_activation(attributes, activation);
  return {call(Op::skerry_Activate, {x}, attributes)};
}

}  // namespace

Vars fuse_epilogues(Rewriter& r, const Node& node) {
  if (!is_f32(r.out(node)) || !ops::definition_of(node).is(ops::elementwise)) return {};
  if (node.op == Op::Add) {
    for (const auto fuse : {fuse_addend, fuse_scale_and_shift}) {
      for (const auto& [y, addend] : both_orders(r, node)) {
        if (Vars fused = fuse(r, y, addend); !fused.empty()) return fused;
      }
    }
    return {};
  }
  const auto activation = activation_of(r, node);
  return activation ? fuse_activation(r, node, *activation) : Vars();
}

}  // namespace skerry::passes
