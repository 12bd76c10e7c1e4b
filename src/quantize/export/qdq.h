#pragma once

#include "quantize/place/recipe.h"

namespace skerry::quantization {

/// The network's values keep their numbers, and are what their nodes give before any rounding.
struct QdqGraph {
  Graph graph;

  // For each value of the network.
  ValueIds rounded;  ///< What it is after rounding, or itself
  ValueIds given;    ///< What a float operator reads, or the model gives
};

QdqGraph write_qdq(const Recipe& recipe);

/// Gives the bias after a MatMul of signed bytes as many axes as the product, if that has over two
/// and the file will have opset 21 or later. ONNX Runtime would else make a Gemm of the two, and
/// then refuse the QuantizeLinear that it adds itself.
void keep_biases_apart(Graph& graph, int source_opset);

}  // namespace skerry::quantization
