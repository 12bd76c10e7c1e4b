#pragma once

#include "quantize/place/recipe.h"

namespace skerry::quantization {

/// A graph in QDQ form. The network's values keep their ids, and hold what their nodes give before
/// any rounding.
struct QdqGraph {
  Graph graph;

  // For each value of the network.
  ValueIds rounded;  ///< The value after its DequantizeLinear, or itself
  ValueIds given;    ///< What a float operator reads of it, or the model gives
};

QdqGraph write_qdq(const Recipe& recipe);

/// Works around ONNX Runtime. From opset 21 on, it fuses a MatMul of int8 with over two axes and
/// its bias into a Gemm, and then refuses the QuantizeLinear that it has added itself. A bias with
/// as many axes as the product prevents that fusion.
void keep_biases_apart(Graph& graph, int source_opset);

}  // namespace skerry::quantization
