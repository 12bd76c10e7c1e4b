#pragma once

// What an ONNX file records about where its constants came from. Only training asks, so the graph
// does not carry it.

#include <map>

#include "core/onnx/onnx.h"

namespace skerry {

enum class Origin {
  unknown,
  parameter,       ///< One of PyTorch's, under its own name
  from_parameter,  ///< The exporter folded it from one
  fixed,           ///< A buffer, or what the model's code makes
  literal,         ///< A Constant node, in a file that keeps its weights in initializers
};

/// The call of PyTorch's that a node was made for. It still tells what the node read, after the
/// exporter has merged equal constants.
struct TorchCall {
  std::string target;  ///< Such as "torch.ops.aten.linear.default"
  Strings parameters;  ///< The names of those among its operands, in their order
  Strings buffers;     ///< The same for buffers and other fixed tensors
  int computed = 0;    ///< How many other tensors it takes
};

struct Origins {
  std::map<std::string, Origin> constants;  ///< By name
  std::map<std::string, TorchCall> calls;   ///< By the name of the node's first output

  Origin of(const std::string& name) const {
    const auto found = constants.find(name);
    return found == constants.end() ? Origin::unknown : found->second;
  }
};

/// `file` holds a model that `load_onnx` has read without an error, and `info` describes it.
Origins read_origins(std::span<const std::byte> file, const ModelInfo& info);

/// Records in `metadata` whether each of these constants is learned, and replaces an earlier
/// record. The exporter's own records do not survive saving.
void write_origins(const std::map<std::string, bool>& is_learned,
                   std::map<std::string, std::string>& metadata);

}  // namespace skerry
