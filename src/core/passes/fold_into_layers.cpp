// A constant scale or shift after a layer, such as a BatchNorm's, costs a pass over the layer's
// output, but none if it is applied to the weights and the bias at load time. Zero padding before a
// convolution likewise becomes its `pads`. Folding changes the order of roundings. A scale that is
// not finite is never folded, since it would turn sums of weights into NaN.

#include <algorithm>

#include "core/ops/common/window_attributes.h"
#include "core/ops/lowered/layers.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

/// A layer that only `y` reads, and whose constant weights can take in a scale for each channel.
struct FoldTarget {
  const Node* node = nullptr;
  bool takes_shift = false;  // Input 2 is a bias with one value for each channel
  int channel_axis = -1;     // Of its output
  int weight_axis = -1;      // That counts the output channels in its weights
};

FoldTarget layer_behind(Rewriter& r, Var y) {
  const Node* node = r.sole_producer(y);
  if (node == nullptr || !r.in(*node, 1).is_constant()) return {};
  if (node->op == Op::Conv) return {node, true, 1, 0};
  if (node->op == Op::LayerNormalization || ops::as<ops::GroupNorm>(node)) return {node, true};
  if (node->op == Op::Gemm) return {node, false, -1, node->attributes.flag("transB") ? 0 : -1};
  return node->op == Op::MatMul && r.in(*node, 1).rank() == 2 ? FoldTarget{node} : FoldTarget{};
}

Vars fold_scale(Rewriter& r, Var y, Var scale) {
  // A MatMul's bias is an Add of its own, so the scale goes into both.
  if (const Node* add = r.sole_producer(y, Op::Add)) {
    for (const auto& [product, bias] : both_orders(r, *add)) {
      const FoldTarget layer = layer_behind(r, product);
      if (layer.node == nullptr || !bias.is_constant() ||
          !runs_along(bias, product, layer.channel_axis))
        continue;
      if (const Vars scaled = fold_scale(r, product, scale); !scaled.empty())
        return {scaled[0] + bias * scale};
    }
  }
  const auto [node, takes_shift, channel_axis, weight_axis] = layer_behind(r, y);

  if (node == nullptr || !runs_along(scale, y, channel_axis) || !is_finite(scale)) return {};
  Vars inputs = r.inputs_of(*node);
  Ints column(weight_axis == 0 ? inputs[1].rank() : 1, 1);
  column[0] = -1;
  inputs[1] = inputs[1] * reshape(scale, column);
  if (inputs.size() > 2 && inputs[2]) inputs[2] = inputs[2] * reshape(scale, {-1});
  return rebuild(r, *node, inputs, node->attributes);
}

Vars fold_shift(Rewriter& r, Var y, Var shift) {
  const auto [node, takes_shift, channel_axis, weight_axis] = layer_behind(r, y);
  if (!takes_shift || !runs_along(shift, y, channel_axis)) return {};
  const Var row = as_row(shift, r.in(*node, 1).dims()[0].value());
  const Var bias = r.in(*node, 2);
  return rebuild(r, *node, {r.in(*node, 0), r.in(*node, 1), bias ? bias + row : row},
                 node->attributes);
}

Vars fold_padding(Rewriter& r, const Node& conv) {
  const Node* pad = r.producer(r.in(conv, 0), Op::Pad);
  const ops::WindowAttributes window(conv.attributes);
  using Padding = ops::WindowAttributes::Padding;
  if (pad == nullptr || pad->attributes.text("mode", "constant") != "constant" || r.in(*pad, 3) ||
      (r.in(*pad, 2) && scalar_for(r.in(*pad, 2), r.out(*pad)) != 0.0F) ||
      (window.padding != Padding::listed && window.padding != Padding::valid)) {
    return {};
  }
  const Ints widths = constant_ints(r.in(*pad, 1));
  const auto rank = std::ssize(widths) / 2;
  Ints pads;
  for (Index i = 0; i < 2 * rank; ++i) {
    if (widths[i] < 0 || widths[i] > 1024 || (i % rank < 2 && widths[i] != 0)) return {};
    if (i % rank >= 2) pads.push_back(widths[i]);
  }
  if (window.padding == Padding::listed && window.pads.size() == pads.size()) {
    std::ranges::transform(window.pads, pads, pads.begin(), std::plus());
  }
  Attributes attributes = conv.attributes;
  attributes.erase("auto_pad");
  attributes.set({"pads", pads});
  return rebuild(r, conv, {r.in(*pad, 0), r.in(conv, 1), r.in(conv, 2)}, attributes);
}

}  // namespace

Vars fold_into_layers(Rewriter& r, const Node& node) {
  if (!is_f32(r.out(node))) return {};
  if (node.op == Op::Conv) return fold_padding(r, node);
  if (node.op != Op::Mul && node.op != Op::Add) return {};
  for (const auto& [y, constant] : both_orders(r, node)) {
    if (constant.is_constant())
      return node.op == Op::Mul ? fold_scale(r, y, constant) : fold_shift(r, y, constant);
  }
  return {};
}

}  // namespace skerry::passes
