// A pre-activation BatchNorm, or the excitation of squeeze-and-excite, scales a whole tensor only
// for one layer to read it. A direct convolution does that as it stages its input. The form that it
// takes is `activation(x * scale + shift)`, by channel and before any padding.

#include <algorithm>

#include "backends/cpu/lower/rules.h"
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

struct ScaleAndShift {
  Var x;
  Var scale;
  Var shift;
};

/// Matches `step` of the node's expression against the form, without its activation.
std::optional<ScaleAndShift> match_form(Rewriter& r, const Node& node, int step) {
  const ops::Expression& expression = *ops::as<ops::Expression>(node);
  const auto& steps = expression.steps;
  const Vars values = passes::input_values(r, node, expression);
  const auto argument = [&](int of, int k) {
    return passes::value_of(r, expression, values, steps[of].arguments[k]);
  };
  Var shift;
  if (steps[step].op == Op::Add) {
    const int k = argument(step, 0) ? 0 : 1;
    shift = argument(step, k);
    step = steps[step].arguments[1 - k];
    if (!shift.is_constant()) return {};
  }
  for (int k = 0; k < 2 && steps[step].op == Op::Mul; ++k) {
    const Var x = argument(step, k);
    const Var scale = argument(step, 1 - k);
    if (!x || !scale) return {};
    if (!shift && is_excitation(scale, x)) return {{x, scale}};
    if (!shift || !scale.is_constant() || !passes::runs_along(scale, x, -1) ||
        !passes::runs_along(shift, x, -1)) {
      continue;
    }
    // Staging a few channels leaves most of each vector idle, which an expression does not.
    const Index channels = x.dims().back().value();
    if (2 * channels < kernels_of(r).lanes) return {};
    return {{x, passes::as_row(scale, channels), passes::as_row(shift, channels)}};
  }
  return {};
}

}  // namespace

Vars merge_prologues(Rewriter& r, const Node& node) {
  using enum PackedConv::Input;
  const auto* layer = ops::as<PackedConv>(node);
  if (layer == nullptr || layer->packing.method != Method::direct || layer->geometry.axes() == 0 ||
      r.in(node, scale)) {
    return {};
  }
  const Node* before = r.sole_producer(r.in(node, x));
  const auto* expression = ops::as<ops::Expression>(before);
  if (expression == nullptr || expression->reduction) return {};
  const ops::Expression::Step& last = expression->steps.back();
  const auto form =
      match_form(r, *before, last.is_activation() ? last.arguments[0] : expression->last());
  if (!form) return {};
  PackedConv fused = *layer;
  fused.prologue = last.activation;
  Vars inputs = r.inputs_of(node);
  inputs.resize(shift + 1);
  inputs[x] = form->x;
  inputs[scale] = form->scale;
  inputs[shift] = form->shift;
  return {passes::rebuild_as(std::move(fused), r, node, inputs, before->label + "+" + node.label)};
}

}  // namespace skerry::cpu
