#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <variant>

#include "core/graph/graph.h"

namespace skerry {

/// From IR version 4 on, an initializer that is also an input is a default: a caller may feed
/// another value. Few do, so it loads as a constant, which can be folded and packed.
struct OverridableInput {
  ValueInfo info;
  ValueId value;  ///< Its constant, in the graph as it is loaded
};

struct Overridable {
  std::vector<OverridableInput> inputs;

  /// Reads the model again; set if there are any `inputs`. It keeps the file mapped, or a copy of
  /// the bytes, and throws if the file has been rewritten since.
  std::function<Model()> reload;
};

/// Makes the constant behind one of the overridable inputs the model's last input.
void make_input(Model& model, const OverridableInput& input);

/// An ONNX file, or its bytes.
using ModelSource = std::variant<std::filesystem::path, std::span<const std::byte>>;

/// Reads an ONNX file, with its external data. Large constants are borrowed from the mapped file.
Model load_onnx(const std::filesystem::path& path, Overridable* overridable = nullptr);

/// Reads the bytes of an ONNX file. Large constants are borrowed from `bytes`.
Model load_onnx(std::span<const std::byte> bytes, Overridable* overridable = nullptr);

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
