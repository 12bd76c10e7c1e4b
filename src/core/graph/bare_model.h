#pragma once

#include "core/graph/graph.h"

namespace skerry {

/// A part of another model, as an engine takes it. It declares no types, so nothing that it is fed
/// is checked.
inline Model bare_model(Graph graph, std::string source) {
  Model model{.source = std::move(source)};
  for (const ValueId id : graph.inputs) {
    const Value& input = graph.values[id];
    model.info.inputs.push_back(
        {.name = input.name, .sequence = input.type.dtype == DType::sequence, .optional = true});
  }
  model.info.outputs.resize(graph.outputs.size());
  model.graph = std::move(graph);
  return model;
}

}  // namespace skerry
