// In a mobile network the tensor between an expansion and its depthwise layer is the largest of
// all, and moving it costs more than computing it. One node for both never stores it. The same
// node takes the means of its lines while they are in L1, for the squeeze of squeeze-and-excite.

#include <algorithm>

#include "backends/cpu/lower/rules.h"
#include "core/passes/match.h"

namespace skerry::cpu {
namespace {

/// Whether it pays to run a layer one panel of filters at a time, although each panel then pads
/// the input again.
bool runs_by_panel(const PackedConv& layer, const KernelSet& kernels) {
  const ops::Filter& filter = layer.geometry.filter;
  const bool one_panel = filter.out_channels <= kernels.lanes * kernels.layers->panel_vectors;
  return layer.packing.method == Method::direct && !layer.packing.is_paired && filter.groups == 1 &&
         filter.kernel.size() == 2 &&
         (one_panel || element_count(filter.kernel) == 1 || filter.in_channels <= 4);
}

Vars join_layers(Rewriter& r, const Node& node, const PackedConv& conv) {
  using enum PackedConv::Input;
  if (r.in(node, residual) || conv.geometry.axes() != 2) return {};
  const Node* before = r.sole_producer(r.in(node, x));
  const auto* first = ops::as<PackedConv>(before);
  if (first == nullptr || r.in(*before, residual) || r.in(*before, scale) ||
      !runs_by_panel(*first, kernels_of(r))) {
    return {ops::emit(Depthwise{conv}, r.inputs_of(node), node.label)};
  }
  const Vars inputs = {r.in(*before, x), r.in(node, weights), r.in(node, bias),
                       r.in(*before, weights), r.in(*before, bias)};
  return {ops::emit(Depthwise{conv, *first}, inputs, before->label + "+" + node.label)};
}

Vars from_line_means(Rewriter& r, const Node& mean) {
  const Var x = r.in(mean, 0);
  const Node* layer = r.producer(x);
  if (!ops::as<Depthwise>(layer) || layer->outputs.size() > 1 || !r.in(mean, 1)) return {};
  Ints axes = ops::normalize_axes(passes::constant_ints(r.in(mean, 1)), 4);
  std::ranges::sort(axes);
  if (axes != Ints{1, 2}) return {};
  const Dims& dims = x.dims();
  const Var lines = r.add_output(x, {DType::f32, Dims{dims[0], dims[1], 1, dims[3]}});
  return rebuild(r, mean, {lines, r.in(mean, 1)}, mean.attributes);
}

}  // namespace

Vars fuse_depthwise(Rewriter& r, const Node& node) {
  if (node.op == Op::ReduceMean) return from_line_means(r, node);
  const auto* layer = ops::as<PackedConv>(node);
  if (layer == nullptr || layer->packing.method != Method::depthwise) return {};
  return join_layers(r, node, *layer);
}

}  // namespace skerry::cpu
