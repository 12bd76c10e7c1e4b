#pragma once

#include <filesystem>

#include "core/graph/graph.h"

// Both take a graph in portable form, and always give the same bytes for it. The opset is the
// highest of 13, that in the model's `info`, and what its nodes need when spelled out. Inputs and
// outputs have the names in `info`, by position. State is saved as weights, without its updates.

namespace skerry {

enum class ExternalWeights { if_needed, always };

/// The file appears whole or not at all. Past 2 GB, the weights go to "PATH.data".
void save_onnx(const Model& model, const std::filesystem::path& path,
               ExternalWeights external = ExternalWeights::if_needed);

/// That of the file that either would write.
int onnx_opset(const Model& model);

/// Whether `save_onnx` writes "PATH.data".
bool has_weights_file(const Model& model, ExternalWeights external);

/// Of the constants and state in `graph` and its subgraphs.
Index weight_bytes(const Graph& graph);

/// Throws past 2 GB.
std::string onnx_bytes(const Model& model);

}  // namespace skerry
