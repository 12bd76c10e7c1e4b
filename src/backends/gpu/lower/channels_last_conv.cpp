#include "backends/gpu/lower/channels_last_conv.h"

#include "backends/gpu/lower/rules.h"
#include "core/ops/common/expansions.h"
#include "core/passes/match.h"

namespace skerry::gpu {

Vars put_channels_last(passes::Rewriter& r, const Node& node) {
  const auto* conv = ops::as<ops::Conv>(node);
  if (conv == nullptr) return {};
  const ops::Filter& filter = conv->geometry.filter;
  Vars inputs = r.inputs_of(node);
  Var& weights = inputs[ops::Conv::weights];
  // Weights that are trained would be transposed in each step, which pays only for wide loads.
  if (element_count(filter.kernel) == 1 || (!weights.is_constant() && filter.in_channels % 4 != 0))
    return {};
  weights = ops::channels_to_last(weights);
  return {passes::rebuild_as(ChannelsLastConv{*conv}, r, node, inputs, node.label)};
}

}  // namespace skerry::gpu
