#include "tools/commands/common/command_model.h"

#include <algorithm>
#include <set>

#include "core/onnx/onnx.h"
#include "core/onnx/overridable.h"
#include "core/platform/files/paths.h"
#include "tools/commands/common/open_model.h"
#include "tools/data/files/data_file.h"
#include "tools/data/files/listing.h"

namespace skerry {
namespace {

/// The names that arguments give their data: before an equals sign, of a file, or within a `.npz`.
std::set<std::string> names_in(const DataPaths& arguments) {
  std::set<std::string> names;
  for (const auto& [argument, array, input] : arguments) {
    if (input) {
      names.insert(*input);
    } else if (!is_there(argument)) {
      names.insert(argument.substr(0, argument.find('=')));
    } else if (kind_by_name(argument) == FileKind::npz) {
      const Blob file = Blob::map(argument);
      const Strings keys = in_file(argument, [&] { return npz_keys(file); });
      names.insert(keys.begin(), keys.end());
    } else if (kind_by_name(argument) != FileKind::image) {
      names.emplace(stem_of(argument));
    }
  }
  return names;
}

}  // namespace

CommandModel::CommandModel(const ModelOptions& options, Device device) {
  // The guard's share of the work is small, and needs no workers of its own.
  const EngineOptions alone = {.threads = 1};
  std::error_code missing;
  if (device != Device::local || is_directory(options.model, missing)) {
    model_ = open_model(options.model, options.engine(), device);
    if (options.inputs.empty()) return;
    guard_ = std::make_unique<InputGuard>(load_onnx(options.model / compiled_model_file), alone);
    return;
  }
  Overridable overridable;
  Model model = load_onnx(options.model, overridable);
  if (!overridable.inputs.empty()) {
    const std::set<std::string> names = names_in(options.inputs);
    for (const OverridableInput& input : overridable.inputs) {
      if (names.contains(input.info.name)) make_input(model, input);
    }
  }
  if (!options.inputs.empty()) guard_ = std::make_unique<InputGuard>(model, alone);
  model_ = std::make_shared<Engine>(std::move(model), options.engine());
}

Tensors CommandModel::run(std::span<const Tensor> inputs) const {
  Tensors outputs = model_->run(inputs);
  check(inputs);
  return outputs;
}

void CommandModel::check(std::span<const Tensor> inputs) const {
  if (guard_) guard_->add(inputs);
}

std::vector<ClippedInput> CommandModel::clipped() const {
  return guard_ ? guard_->finish() : std::vector<ClippedInput>();
}

}  // namespace skerry
