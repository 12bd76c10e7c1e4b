#include "skerry/session.h"

#include "api/open.h"

namespace skerry {

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : model_(open_model(model, {.threads = options.threads})) {}

Session::Session(std::span<const std::byte> model, const SessionOptions& options)
    : model_(open_model(model, {.threads = options.threads})) {}

const ModelInfo& Session::info() const { return model_->info(); }

Tensors Session::run(std::span<const Tensor> inputs) const { return model_->run(inputs); }

Tensors Session::run(const std::map<std::string, Tensor>& inputs, const Strings& outputs) const {
  Tensors ordered(info().inputs.size());
  for (const auto& [name, tensor] : inputs) ordered[input_index(info(), name)] = tensor;
  std::vector<std::size_t> wanted;
  wanted.reserve(outputs.size());
  for (const std::string& name : outputs) wanted.push_back(output_index(info(), name));
  Tensors all = run(ordered);
  if (wanted.empty()) return all;
  Tensors chosen;
  for (const std::size_t index : wanted) chosen.push_back(all[index]);
  return chosen;
}

std::string_view version() { return SKERRY_VERSION; }

}  // namespace skerry
