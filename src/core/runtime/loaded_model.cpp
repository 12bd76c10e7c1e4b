#include "core/runtime/loaded_model.h"

namespace skerry {

LoadedModel::LoadedModel(const ModelSource& source, EngineOptions options)
    : options_(std::move(options)) {
  std::error_code missing;
  if (const auto* path = std::get_if<std::filesystem::path>(&source);
      path != nullptr && is_directory(*path, missing)) {
    options_.grow_caches = false;
    plain_ = open_folder(*path, options_);
    return;
  }
  Model model =
      std::visit([&](const auto& file) { return load_onnx(file, &overridable_); }, source);
  if (!overridable_.inputs.empty()) options_.pool = std::make_shared<ThreadPool>(options_.threads);
  plain_ = std::make_shared<Engine>(std::move(model), options_);
}

std::shared_ptr<const Runnable> LoadedModel::taking(
    FunctionRef<bool(const std::string&)> is_fed) const {
  std::vector<const OverridableInput*> fed;
  for (const OverridableInput& input : overridable_.inputs) {
    if (is_fed(input.info.name)) fed.push_back(&input);
  }
  if (fed.empty()) return plain_;
  const auto compile = [&] {
    Model model = overridable_.reload();
    for (const OverridableInput* input : fed) make_input(model, *input);
    return Variant{fed, std::make_shared<Engine>(std::move(model), options_)};
  };
  return variants_.get([&](const Variant& known) { return known.fed == fed; }, compile)->model;
}

}  // namespace skerry
