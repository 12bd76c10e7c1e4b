#pragma once

#include "core/graph/graph.h"

namespace skerry {

/// Gives the graph's inputs the shapes in the model's `info`, which has no open size. Sequences and
/// optional inputs stay as they are.
inline void fix_shapes(Model& model) {
  for (std::size_t i = 0; i < model.info.inputs.size(); ++i) {
    const ValueInfo& input = model.info.inputs[i];
    if (!input.shape || input.sequence || input.optional) continue;
    Dims& dims = model.graph.values[model.graph.inputs[i]].type.dims.emplace();
    for (const Dimension& axis : *input.shape) dims.emplace_back(axis.size);
  }
}

}  // namespace skerry
