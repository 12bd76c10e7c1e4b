// A pre-activation BatchNorm, or the excitation of squeeze-and-excite, scales a whole tensor only
// for one layer to read it. A direct convolution does that as it stages its input.

#include <algorithm>

#include "backends/cpu/lower/rules.h"
#include "core/ops/lowered/layer_attributes.h"
#include "core/passes/match.h"

namespace skerry::cpu {
namespace {

/// Whether `scale` has a value for each channel of `x`, and perhaps for each image.
bool is_excitation(Var scale, Var x) {
  const Dims& s = scale.dims();
  return scale.rank() == x.rank() && x.rank() > 2 && s.back() == x.dims().back() &&
         (s[0] == 1 || s[0] == x.dims()[0]) &&
         std::ranges::all_of(s.begin() + 1, s.end() - 1, [](Dim dim) { return dim == 1; });
}

}  // namespace

Vars fuse_prologues(Rewriter& r, const Node& node) {
  using In = ops::Conv::Input;
  const auto* layer = ops::as<PackedConv>(node);
  if (layer == nullptr || layer->method != Method::direct || layer->conv.geometry.axes() == 0 ||
      r.in(node, In::scale)) {
    return {};
  }
  Vars inputs = r.inputs_of(node);
  inputs.resize(In::shift + 1);
  const Node* before = r.sole_producer(inputs[In::x], Op::skerry_Affine);
  if (before != nullptr) {
    inputs[In::x] = r.in(*before, 0);
    inputs[In::scale] = r.in(*before, 1);
    inputs[In::shift] = r.in(*before, 2);
  } else if (before = r.sole_producer(inputs[In::x], Op::Mul); before != nullptr) {
    for (const auto& [x, scale] : both_orders(r, *before)) {
      if (!is_excitation(scale, x)) continue;
      inputs[In::x] = x;
      inputs[In::scale] = scale;
    }
  }
  if (!inputs[In::scale]) return {};
  PackedConv fused = *layer;
  fused.conv.prologue = ops::read_activation(before->attributes);
  return {ops::emit(std::move(fused), inputs, label_of(*before) + "+" + node.label)};
}

}  // namespace skerry::cpu
