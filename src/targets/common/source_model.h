#pragma once

// What every compiler asks about the model that it is given, and does to it first.

#include "core/graph/graph.h"

namespace skerry {

/// Whether the graph computes on quantized tensors. Quantized weights alone leave it in float.
bool is_quantized(const Graph& graph);

/// Whether the node is a QuantizeLinear or a DequantizeLinear, of any domain or variant.
bool converts_quantization(const Node& node);

/// Gives the graph's inputs the shapes in the model's `info`, which must have no open size.
/// Sequences and optional inputs stay as they are.
void fix_shapes(Model& model);

}  // namespace skerry
