#pragma once

#include "core/graph/graph.h"

namespace skerry {

/// Stores the weights of a QDQ graph's layers as unsigned integers around the middle of their
/// range, which changes no result. ONNX Runtime then multiplies by a kernel that cannot saturate
/// on a CPU without VNNI.
void make_weights_unsigned(Graph& graph);

}  // namespace skerry
