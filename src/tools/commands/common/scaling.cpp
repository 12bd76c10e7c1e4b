#include <algorithm>

#include "core/platform/files/paths.h"
#include "targets/common/source_model.h"
#include "tools/commands/common/batches.h"
#include "tools/data/images/preprocessor.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

bool is_silent_on_pixels(const ModelInfo& model) {
  return !mentions_pixels(model.metadata) && std::ranges::any_of(model.inputs, takes_images);
}

/// Version 0.1 named itself as the producer only of models that it trained or quantized.
bool was_trained_by_0_1(const ModelOptions& options, const ModelInfo& model) {
  if (model.producer != "skerry" || !model.producer_version.starts_with("0.1.") ||
      !is_silent_on_pixels(model))
    return false;
  if (is_folder(options.model)) {
    const fs::path file = options.model / compiled_model_file;
    return is_there(file) && !is_quantized(load_model(file).graph);
  }
  // A pipe cannot be read again.
  return !is_other(status_of(options.model)) && !is_quantized(load_model(options.source()).graph);
}

}  // namespace

DataOptions data_options(const ModelOptions& options, const ModelInfo& model) {
  DataOptions data = options.data;
  data.fallback = {find_processor_config(options.model), was_trained_by_0_1(options, model)};
  return data;
}

void mark_unknown_scaling(ModelInfo& model) {
  if (is_silent_on_pixels(model)) write_metadata(Preprocess{.standalone = true}, model.metadata);
}

}  // namespace skerry
