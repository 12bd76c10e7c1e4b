#pragma once

#include <filesystem>
#include <span>
#include <variant>

#include "core/graph/graph.h"

namespace skerry {

/// An ONNX file, or its bytes.
using ModelSource = std::variant<std::filesystem::path, std::span<const std::byte>>;

/// Reads an ONNX file, with its external data. Large constants are borrowed from the mapped file.
Model load_onnx(const std::filesystem::path& path);

/// Reads the bytes of an ONNX file. Large constants are borrowed from `bytes`.
Model load_onnx(std::span<const std::byte> bytes);

/// The files that an ONNX file keeps its external data in, and the links to them. Throws as
/// `load_onnx` does.
std::vector<std::filesystem::path> external_files(const std::filesystem::path& path);

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// Reads a serialized TensorProto: a `.pb` file. The tensor owns its elements.
NamedTensor parse_onnx_tensor(std::span<const std::byte> bytes);

}  // namespace skerry
