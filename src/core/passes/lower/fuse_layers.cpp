#include <algorithm>

#include "core/ops/lowered/layer_attributes.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

using cpu::Method;

std::string label_after(const Node& first, const Node& second) {
  return format("{}+{}", first.attributes.text("label", first.op.name()),
                second.attributes.text("label"));
}

/// Whether a layer can be run a panel at a time: each panel stages a padded input again.
bool runs_by_panel(const Node& node, const cpu::KernelSet& kernels) {
  const ops::Filter filter = ops::Filter::read(node.attributes);
  const bool one_panel = filter.out_channels <= kernels.lanes * kernels.layers->panel_vectors;
  return filter.method == Method::direct && filter.groups == 1 && filter.kernel.size() == 2 &&
         node.inputs.size() <= 3 &&
         (one_panel || element_count(filter.kernel) == 1 || filter.in_channels <= 4);
}

Vars fuse_depthwise(Rewriter& r, const Node& node) {
  if (r.in(node, 3) || ops::Filter::read(node.attributes).kernel.size() != 2) return {};
  const Node* first = r.sole_producer(r.in(node, 0), Op::skerry_Conv);
  if (first == nullptr || !runs_by_panel(*first, cpu::as_cpu(r.options().host).kernels)) {
    return {call(Op::skerry_Depthwise, r.inputs_of(node), node.attributes)};
  }
  Attributes attributes = node.attributes;
  ops::nest(attributes, "first.", first->attributes);
  attributes.set({"label", label_after(*first, node)});
  return {call(Op::skerry_Depthwise,
               {r.in(*first, 0), r.in(node, 1), r.in(node, 2), r.in(*first, 1), r.in(*first, 2)},
               attributes)};
}

/// The squeeze of squeeze-and-excite starts from the means of lines, taken while they are in L1.
Vars fuse_mean(Rewriter& r, const Node& mean) {
  const Var x = r.in(mean, 0);
  const Node* depthwise = r.producer(x, Op::skerry_Depthwise);
  if (depthwise == nullptr || depthwise->outputs.size() > 1 || !r.in(mean, 1)) return {};
  Ints axes = ops::normalize_axes(constant_ints(r.in(mean, 1)), 4);
  std::ranges::sort(axes);
  if (axes != Ints{1, 2}) return {};
  const Dims& dims = x.dims();
  const Var lines = r.add_output(x, {DType::f32, Dims{dims[0], dims[1], 1, dims[3]}});
  return rebuild(r, mean, {lines, r.in(mean, 1)}, mean.attributes);
}

/// The statistics of a BatchNorm in training, and its gradients, need no product in memory.
Vars fuse_dot(Rewriter& r, const Node& sum) {
  const Node* product = r.sole_producer(r.in(sum, 0), Op::Mul);
  if (product == nullptr || !is_f32(r.out(sum)) || !r.in(sum, 1)) return {};
  const Vars factors = r.inputs_of(*product);
  const int last = factors[0].rank() - 1;
  if (last < 1 || factors[0].dims() != factors[1].dims()) return {};
  Ints axes = ops::normalize_axes(constant_ints(r.in(sum, 1)), last + 1);
  for (int axis = 0; axis < last; ++axis) {
    if (std::ranges::count(axes, axis) == 0 && factors[0].dims()[axis] != 1) return {};
  }
  if (axes.empty() || std::ranges::count(axes, last) > 0 || factors[0].dims().back().value() < 4)
    return {};
  const Var y =
      call(Op::skerry_DotColumns, factors,
           {{"label", "Mul+" + sum.op.text()}, {"mean", sum.op == Op::ReduceMean ? 1 : 0}});
  return {sum.attributes.flag("keepdims", true) ? y : squeeze(y, axes)};
}

/// Whether `scale` has a value for each channel of `x`, and perhaps for each image.
bool is_excitation(Var scale, Var x) {
  const Dims& s = scale.dims();
  return scale.rank() == x.rank() && x.rank() > 2 && s.back() == x.dims().back() &&
         (s[0] == 1 || s[0] == x.dims()[0]) &&
         std::ranges::all_of(s.begin() + 1, s.end() - 1, [](Dim dim) { return dim == 1; });
}

/// A pre-activation BatchNorm, or the excitation of squeeze-and-excite, is applied as it is read.
Vars fuse_prologue(Rewriter& r, const Node& conv) {
  Vars inputs = r.inputs_of(conv);
  inputs.resize(6);
  if (inputs[4]) return {};
  const Node* before = r.sole_producer(inputs[0], Op::skerry_Affine);
  if (before != nullptr) {
    inputs[0] = r.in(*before, 0);
    inputs[4] = r.in(*before, 1);
    inputs[5] = r.in(*before, 2);
  } else if (before = r.sole_producer(inputs[0], Op::Mul); before != nullptr) {
    for (const auto& [x, scale] : both_orders(r, *before)) {
      if (!is_excitation(scale, x)) continue;
      inputs[0] = x;
      inputs[4] = scale;
    }
  }
  if (!inputs[4]) return {};
  Attributes attributes = conv.attributes;
  ops::nest(attributes, "prologue.", before->attributes);
  attributes.set({"label", label_after(*before, conv)});
  return rebuild(r, conv, inputs, attributes);
}

}  // namespace

Vars fuse_layers(Rewriter& r, const Node& node) {
  if (node.op == Op::ReduceMean || node.op == Op::ReduceSum) {
    const Vars y = fuse_dot(r, node);
    return y.empty() && node.op == Op::ReduceMean ? fuse_mean(r, node) : y;
  }
  if (node.op != Op::skerry_Conv) return {};
  const ops::Filter filter = ops::Filter::read(node.attributes);
  if (filter.method == Method::depthwise) return fuse_depthwise(r, node);
  return filter.method == Method::direct && !filter.kernel.empty() ? fuse_prologue(r, node)
                                                                   : Vars();
}

}  // namespace skerry::passes
