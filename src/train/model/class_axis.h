#pragma once

#include "core/graph/graph.h"

namespace skerry::training {

/// The axis of an output along which the last layer before it puts its features: the filters of a
/// convolution, the columns of a product's weights, or the axis of a softmax. Empty if there is no
/// such layer, or if a later node splits or merges that axis.
std::optional<int> last_layer_axis(const Graph& graph, std::size_t output,
                                   const std::vector<Type>& inputs);

}  // namespace skerry::training
