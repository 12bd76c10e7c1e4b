#pragma once

// For commands that read one model and write another.

#include <filesystem>
#include <variant>

#include "formats/onnx_writer.h"

namespace skerry {

/// An ONNX file, or its bytes.
using ModelSource = std::variant<std::filesystem::path, std::span<const std::byte>>;

Model load_model(const ModelSource& source);

/// Throws unless `output` can be written, and is not `source`. Ask before the work, so that a bad
/// path wastes none.
void check_output(const std::filesystem::path& output, const ModelSource& source);

/// Writes the model in the form of `passes::make_portable`.
void save_portable(const ModelSource& source, const std::filesystem::path& output, bool optimize,
                   ExternalWeights external);

}  // namespace skerry
