#pragma once

#include <filesystem>

#include "core/graph/graph.h"

// Saves a graph in portable form, always as the same bytes. The opset is the highest of 13, the one
// in the model's `info`, and the lowest that can express its nodes. Inputs and outputs have the
// names in `info`, by position. State is saved as weights, without its updates.

namespace skerry {

enum class ExternalWeights { if_needed, always };

/// The file appears whole or not at all. Past 2 GB, the weights go to "PATH.data".
void save_onnx(const Model& model, const std::filesystem::path& path,
               ExternalWeights external = ExternalWeights::if_needed);

/// The opset of the file that `save_onnx` would write.
int onnx_opset(const Model& model);

/// Whether `save_onnx` writes "PATH.data".
bool has_weights_file(const Model& model, ExternalWeights external);

/// Of the constants and state in `graph` and its subgraphs.
Index weight_bytes(const Graph& graph);

/// Throws past 2 GB.
std::string onnx_bytes(const Model& model);

}  // namespace skerry
