#pragma once

// What ONNX's opsets differ in, as far as writing a model needs to know.

#include "core/graph/graph.h"

namespace skerry::onnx {

/// The first opset whose QuantizeLinear takes a scale for each channel.
inline constexpr int lowest_written_opset = 13;

/// The opset in which `op` got the inputs, attributes and meaning that it has now.
int newest_form_since(const OpType& op);

/// The opset that added `op`, or `lowest_written_opset` for an older one.
int first_opset_with(const OpType& op);

/// The lowest opset, from `lowest_written_opset` on, that has the node's operator, attributes and
/// inputs as they are. It leaves out subgraphs, and bfloat16.
int opset_as_it_stands(const Graph& graph, const Node& node);

/// The window that `ceil_mode` adds to a pooling, along one axis.
struct LastWindow {
  Index overhang = 0;       ///< How far it reaches beyond the padding; 0 if there is none
  bool is_dropped = false;  ///< It would start in the padding, and so does not count
};

/// Empty unless the node is a pooling with `ceil_mode`, listed padding and known sizes.
std::vector<LastWindow> last_windows(const Graph& graph, const Node& node);

int ir_version_for(int opset);

}  // namespace skerry::onnx
