#include <algorithm>
#include <cmath>

#include "core/ops/lowered/layer_attributes.h"
#include "core/ops/registry.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

/// The attributes of `node`, with `part` added to the label that profiles show.
Attributes labelled(const Node& node, std::string_view part) {
  Attributes attributes = node.attributes;
  attributes.set({"label", format("{}+{}", attributes.text("label", node.op.name()), part)});
  return attributes;
}

/// The node of that internal operator which computes `y`, if more can still be fused into it.
const Node* open_kernel(Rewriter& r, Var y, const OpType& op) {
  const Node* node = r.sole_producer(y, op);
  return node != nullptr && ops::read_activation(node->attributes).kind == Activation::Kind::none
             ? node
             : nullptr;
}

Vars fuse_addend(Rewriter& r, Var y, Var addend) {
  const Node* conv = open_kernel(r, y, Op::skerry_Conv);
  if (conv == nullptr || !is_f32(addend)) return {};
  Vars inputs = r.inputs_of(*conv);
  inputs.resize(4);
  if (runs_along(addend, y, -1) && (addend.is_constant() || !inputs[2])) {
    const Var row = as_row(addend, y.dims().back().value());
    inputs[2] = inputs[2] ? inputs[2] + row : row;
    return rebuild(r, *conv, inputs, conv->attributes);
  }
  if (inputs[3] || conflict(y.dims(), addend.dims())) return {};
  // Against a size that is not known, 1 most likely broadcasts.
  for (int axis = 0; axis < y.rank(); ++axis) {
    if ((y.dims()[axis] == 1) != (addend.dims()[axis] == 1) && axis > 0) return {};
  }
  inputs[3] = addend;
  return rebuild(r, *conv, inputs, labelled(*conv, "Add"));
}

Vars fuse_scale_and_shift(Rewriter& r, Var y, Var shift) {
  const Node* multiply = r.sole_producer(y, Op::Mul);
  if (multiply == nullptr || !shift.is_constant()) return {};
  for (const auto& [x, scale] : both_orders(r, *multiply)) {
    if (!scale.is_constant() || !runs_along(scale, x, -1) || !runs_along(shift, x, -1)) continue;
    const Index channels = x.dims().back().value();
    if (const Node* norm = open_kernel(r, x, Op::skerry_GroupNorm); norm && is_finite(scale)) {
      const Var factor = as_row(scale, channels);
      const Var offset = r.in(*norm, 2) * factor + as_row(shift, channels);
      return rebuild(r, *norm, {r.in(*norm, 0), r.in(*norm, 1) * factor, offset}, norm->attributes);
    }
    if (channels < cpu::as_cpu(r.options().host).kernels.lanes / 2) continue;
    return {call(Op::skerry_Affine, {x, as_row(scale, channels), as_row(shift, channels)},
                 {{"label", "Mul+Add"}})};
  }
  return {};
}

Vars fuse_activation(Rewriter& r, const Node& node, const Activation& activation) {
  const Var x = r.in(node, 0);
  const Node* view = r.sole_producer(x, Op::Reshape);
  for (OpType op : {Op::skerry_Conv, Op::skerry_Affine, Op::skerry_GroupNorm}) {
    if (const Node* kernel = open_kernel(r, view != nullptr ? r.in(*view, 0) : x, op)) {
      Attributes attributes = labelled(*kernel, node.op.name());
      ops::write_activation(attributes, activation);
      const Vars y = rebuild(r, *kernel, r.inputs_of(*kernel), attributes);
      return view != nullptr ? rebuild(r, *view, {y[0], r.in(*view, 1)}, view->attributes) : y;
    }
  }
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
