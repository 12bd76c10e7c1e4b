#pragma once

#include "tools/data/images/preprocess.h"

namespace skerry {

/// Hugging Face's `preprocessor_config.json` for the model file at `model`: beside it, or above a
/// folder named `onnx`, which is where the Hub keeps exports. Empty if there is none.
std::filesystem::path find_processor_config(const std::filesystem::path& model);

/// What the image processor of that config does, with its sizes fitted to those that `input` fixes.
/// Absent if the config is not about images. Throws if it asks for a step that `Preprocess` lacks.
std::optional<Preprocess> read_processor_config(const std::filesystem::path& config,
                                                const ValueInfo& input);

}  // namespace skerry
