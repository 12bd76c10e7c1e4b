#include "tools/commands/common/command_model.h"

#include <algorithm>
#include <set>

#include "core/onnx/onnx.h"
#include "core/ops/registry.h"
#include "core/platform/files/paths.h"
#include "targets/compiled_folder.h"
#include "tools/data/files/data_file.h"
#include "tools/data/files/listing.h"

namespace skerry {
namespace {

/// A model with a larger arena has layers that are large enough to share well.
constexpr std::size_t most_parallel_arena_bytes = 16 << 20;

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

CommandModel::CommandModel(const ModelOptions& options, const ChosenBackend& backend,
                           Device device) {
  if (device != Device::local || is_folder(options.model)) {
    pool_ = std::make_shared<ThreadPool>(1);
    model_ = open_model(options.model, options.engine(backend), device);
    if (!options.inputs.empty()) guard = InputGuard(load_onnx(options.model / compiled_model_file));
    return;
  }
  Overridable overridable;
  Model model = load_onnx(options.model, &overridable);
  if (!overridable.inputs.empty()) {
    const std::set<std::string> names = names_in(options.inputs);
    for (const OverridableInput& input : overridable.inputs) {
      if (names.contains(input.info.name)) make_input(model, input);
    }
  }
  if (!options.inputs.empty()) guard = InputGuard(model);
  EngineOptions settings = options.engine(backend);
  settings.pool = pool_ = std::make_shared<ThreadPool>(settings.threads);
  model_ = std::make_shared<Engine>(std::move(model), settings);
}

bool CommandModel::suits_parallel_runs(std::span<const Tensor> inputs) const {
  const auto* engine = dynamic_cast<const Engine*>(model_.get());
  if (pool_->threads() == 1 || engine == nullptr || engine->backend_name() != "cpu") return false;
  // With a seed, random numbers depend on the order of the runs.
  const auto is_random = [](const Node& node) { return ops::definition_of(node).is(ops::random); };
  if (std::ranges::any_of(engine->graph().nodes, is_random)) return false;
  const Profile outline = engine->outline(inputs);
  return outline.complete && outline.arena_bytes <= most_parallel_arena_bytes;
}

Tensors CommandModel::run(std::span<const Tensor> inputs) const {
  Tensors outputs = model_->run(inputs);
  guard.add(inputs);
  return outputs;
}

std::shared_ptr<const Runnable> open_model(const std::filesystem::path& path,
                                           const EngineOptions& options, Device device) {
  if (device != Device::local || is_folder(path)) {
    require(options.precision == Precision::f32,
            "a compiled folder has its own precision; leave out --precision");
    if (!is_there(path / plan_file)) reject_trained_folder(path);
    return open_compiled_folder(path, options, device);
  }
  return std::make_shared<Engine>(load_onnx(path), options);
}

}  // namespace skerry
