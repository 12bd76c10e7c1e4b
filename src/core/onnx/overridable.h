#pragma once

// From IR version 4 on, an initializer that is also an input is a default: a caller may feed
// another value. Few do, so it loads as a constant, which can be folded and packed.

#include <filesystem>
#include <functional>
#include <span>

#include "core/graph/graph.h"

namespace skerry {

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

/// As those of core/onnx/onnx.h.
Model load_onnx(const std::filesystem::path& path, Overridable& overridable);
Model load_onnx(std::span<const std::byte> bytes, Overridable& overridable);

/// Makes the constant behind one of the overridable inputs the model's last input.
void make_input(Model& model, const OverridableInput& input);

}  // namespace skerry
