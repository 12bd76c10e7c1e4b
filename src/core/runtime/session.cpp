#include "skerry/session.h"

#include "core/runtime/loaded_model.h"

namespace skerry {

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : model_(std::make_shared<LoadedModel>(model, EngineOptions{.threads = options.threads})) {}

Session::Session(std::span<const std::byte> model, const SessionOptions& options)
    : model_(std::make_shared<LoadedModel>(model, EngineOptions{.threads = options.threads})) {}

const ModelInfo& Session::info() const { return model_->plain()->info(); }

Tensors Session::run(std::span<const Tensor> inputs) const { return model_->plain()->run(inputs); }

Tensors Session::run(const std::map<std::string, Tensor>& inputs, const Strings& outputs) const {
  const auto model = model_->taking([&](const std::string& name) { return inputs.contains(name); });
  Tensors ordered(model->info().inputs.size());
  for (const auto& [name, tensor] : inputs) ordered[input_index(model->info(), name)] = tensor;
  std::vector<std::size_t> wanted;
  wanted.reserve(outputs.size());
  for (const std::string& name : outputs) wanted.push_back(output_index(info(), name));
  Tensors all = model->run(ordered);
  if (wanted.empty()) return all;
  Tensors chosen;
  for (const std::size_t index : wanted) chosen.push_back(all[index]);
  return chosen;
}

std::string_view version() {
  return
#include "core/runtime/inputs.h"
#include "version.inc"
      ;
}

}  // namespace skerry
