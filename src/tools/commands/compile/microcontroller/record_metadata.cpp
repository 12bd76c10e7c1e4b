#include "tools/commands/compile/microcontroller/record_metadata.h"

#include <algorithm>

#include "tools/commands/compile/inputs.h"
#include "tools/data/files/listing.h"
#include "tools/data/images/pixel_feed.h"
#include "tools/data/images/processor_config.h"

namespace skerry {
namespace {

bool has_class_folders(const DataPath& samples) {
  if (samples.is_array()) return false;
  const std::string& argument = samples.text;
  const std::string path =
      names_source(argument) ? argument : argument.substr(argument.find('=') + 1);
  Strings notes;
  return names_source(path) && !list_sources({path}, notes).front().class_folder.empty();
}

}  // namespace

Labels record_labels(const QuantizeOptions& options, ModelInfo& info) {
  Labels labels = read_labels(options.labels);
  if (!labels.empty()) write_metadata(labels, info.metadata);
  return labels;
}

bool labels_name_a_truth(const QuantizeOptions& options) {
  // A pipe cannot be read twice. The quantizer then finds the labels in the metadata.
  std::error_code missing;
  return std::filesystem::is_regular_file(options.labels, missing) &&
         (!options.truth.empty() || std::ranges::any_of(options.inputs, has_class_folders));
}

void record_scaling(const QuantizeOptions& options, ModelInfo& info, Progress& progress) {
  keep_preprocessing(options, info);
  const auto input = std::ranges::find_if(info.inputs, takes_images);
  const std::filesystem::path config = find_processor_config(options.model);
  if (config.empty() || input == info.inputs.end()) return;
  const Preprocess stated = with_metadata(options.data.preprocess, info.metadata);
  if (stated.has_scaling() || stated.standalone) return;
  try {
    std::optional<Preprocess> configured = read_processor_config(config, *input);
    if (!configured) return;
    configured->override_with(stated);
    write_metadata(*configured, info.metadata);
  } catch (const Error& error) {
    // The rest of the generated code works without it.
    progress.note(format("the code has no function for pixels: {}", error.what()));
  }
}

}  // namespace skerry
