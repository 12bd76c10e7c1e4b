#pragma once

// What ONNX's opsets differ in, as far as writing a model needs to know.

#include "graph/graph.h"

namespace skerry::onnx {

/// The opset in which `op` got the inputs, attributes and meaning that it has now.
int newest_form_since(std::string_view op);

/// The lowest opset from 13 on that can spell `graph` and its subgraphs. It does not cover element
/// types that an opset added to an operator, other than those of quantization. Throws for a node
/// that is not in its newest form, or is internal.
int lowest_opset(const Graph& graph);

/// Spells the nodes of `graph`, but not those of its subgraphs, as `opset` does.
void spell_for_opset(Graph& graph, int opset);

int ir_version_for(int opset);

}  // namespace skerry::onnx
