#include "backends/gpu/lower/depthwise.h"

#include "backends/gpu/lower/rules.h"
#include "core/passes/match.h"

namespace skerry::gpu {
namespace {

bool is_depthwise(const ops::ConvGeometry& geometry) {
  return geometry.filter.in_channels == 1 && geometry.filter.groups > 1;
}

}  // namespace

Vars lower_depthwise(passes::Rewriter& r, const Node& node) {
  Vars inputs = r.inputs_of(node);
  if (const auto* gradient = ops::as<ops::FilterGradient>(node)) {
    if (!is_depthwise(gradient->geometry)) return {};
    return {passes::rebuild_as(DepthwiseGradient{*gradient}, r, node, inputs, node.label)};
  }
  const auto* conv = ops::as<ops::Conv>(node);
  if (conv == nullptr || !is_depthwise(conv->geometry)) return {};
  const ops::Filter& filter = conv->geometry.filter;
  Var& weights = inputs[ops::Conv::weights];
  weights = transpose(reshape(weights, {filter.groups * filter.out_channels, -1}), {1, 0});
  return {passes::rebuild_as(DepthwiseConv{*conv}, r, node, inputs, node.label)};
}

}  // namespace skerry::gpu
