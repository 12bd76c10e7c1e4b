#pragma once

#include "core/graph/graph.h"
#include "core/onnx/storage.h"

namespace skerry::onnx {

/// Reads a TensorProto as a constant, which may borrow from `storage`.
Value read_tensor(std::string_view message, Storage& storage);

/// Reads a SparseTensorProto as a dense constant.
Value read_sparse_tensor(std::string_view message, Storage& storage);

/// Reads a ValueInfoProto. The element type is undefined if the model leaves it out.
ValueInfo read_value_info(std::string_view message);

}  // namespace skerry::onnx
