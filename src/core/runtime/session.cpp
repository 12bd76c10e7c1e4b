#include "skerry/session.h"

#include "core/backend/choice.h"
#include "core/graph/cache_memory.h"
#include "core/runtime/inputs.h"
#include "core/runtime/loaded_model.h"

namespace skerry {

namespace {

/// The inputs may be caches that another session has grown.
Tensors run_model(const Runnable& model, std::span<const Tensor> inputs) {
  if (model.grows_caches() || std::ranges::none_of(inputs, &Tensor::capacity))
    return model.run(inputs);
  Tensors copies;
  for (const Tensor& input : inputs) copies.push_back(dense(input));
  return model.run(copies);
}

}  // namespace

struct Session::Loaded {
  Loaded(const ModelSource& source, const SessionOptions& options,
         const std::filesystem::path& path = {})
      : backend(open_backend(parse_backend(options.backend, options.precision), path)),
        model(source, {.threads = options.threads,
                       .precision = backend.precision,
                       .device = backend.device,
                       .grow_caches = options.grow_caches}) {}

  ChosenBackend backend;
  LoadedModel model;
};

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : loaded_(std::make_shared<Loaded>(model, options, model)) {}

Session::Session(std::span<const std::byte> model, const SessionOptions& options)
    : loaded_(std::make_shared<Loaded>(model, options)) {}

const ModelInfo& Session::info() const { return loaded_->model.plain()->info(); }
std::string_view Session::backend() const { return loaded_->backend.status.name; }
std::string_view Session::precision() const { return name_of(loaded_->backend.precision); }

Tensors Session::run(std::span<const Tensor> inputs) const {
  return run_model(*loaded_->model.plain(), inputs);
}

Tensors Session::run(const std::map<std::string, Tensor>& inputs, const Strings& outputs) const {
  const auto model =
      loaded_->model.taking([&](const std::string& name) { return inputs.contains(name); });
  Tensors ordered(model->info().inputs.size());
  for (const auto& [name, tensor] : inputs) ordered[input_index(model->info(), name)] = tensor;
  std::vector<std::size_t> wanted;
  wanted.reserve(outputs.size());
  for (const std::string& name : outputs) wanted.push_back(output_index(info(), name));
  Tensors all = run_model(*model, ordered);
  if (wanted.empty()) return all;
  Tensors chosen;
  for (const std::size_t index : wanted) chosen.push_back(all[index]);
  return chosen;
}

std::string_view version() {
  return
#include "version.inc"
      ;
}

}  // namespace skerry
