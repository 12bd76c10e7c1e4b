#pragma once

// Reads the messages of an ONNX file: tensors, declared types and graphs.

#include <map>

#include "core/graph/graph.h"
#include "core/onnx/onnx.h"
#include "core/onnx/storage.h"

namespace skerry::onnx {

/// Reads a TensorProto as a constant, which may borrow from `storage`.
Value read_tensor(std::string_view message, Storage& storage);

/// Reads a SparseTensorProto as a dense constant.
Value read_sparse_tensor(std::string_view message, Storage& storage);

/// Reads a ValueInfoProto. The element type is undefined if the model leaves it out.
ValueInfo read_value_info(std::string_view message);

/// Versions by domain. The default domain is "".
using Opsets = std::map<std::string_view, int>;

/// Adds an OperatorSetIdProto.
void read_opset(std::string_view message, Opsets& opsets);

/// Reads a model's GraphProto into `model`. Calls of the FunctionProtos in `functions` are inlined,
/// Constant nodes become constants, and nodes are sorted if they are not. Gives the inputs that
/// have an initializer, and are constants in `model`.
std::vector<OverridableInput> read_main_graph(std::string_view message, const Opsets& opsets,
                                              std::span<const std::string_view> functions,
                                              Storage& storage, Model& model);

/// The type that any value fed for this input must have.
Type declared_type(const ValueInfo& info);

}  // namespace skerry::onnx
