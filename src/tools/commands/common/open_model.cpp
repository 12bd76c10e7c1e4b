#include "tools/commands/common/open_model.h"

#include <algorithm>

#include "core/onnx/onnx.h"
#include "tools/commands/files/compiled_folder.h"
#include "tools/data/assign.h"

namespace skerry {
namespace {

std::size_t index_of(const std::vector<ValueInfo>& values, std::string_view name,
                     std::string_view kind) {
  const auto found = std::ranges::find(values, name, &ValueInfo::name);
  if (found != values.end()) return found - values.begin();
  fail("the model has no {} named '{}'; it has {}", kind, name, value_list(values));
}

}  // namespace

std::shared_ptr<const Runnable> open_model(const std::filesystem::path& path,
                                           const EngineOptions& options, Device device) {
  std::error_code missing;
  if (device != Device::local || is_directory(path, missing)) {
    require(options.precision == Precision::f32,
            "a compiled folder has its own precision; leave out --precision");
    return open_compiled_folder(path, options, device);
  }
  return std::make_shared<Engine>(load_onnx(path), options);
}

std::size_t input_index(const ModelInfo& info, std::string_view name) {
  return index_of(info.inputs, name, "input");
}

std::size_t output_index(const ModelInfo& info, std::string_view name) {
  return index_of(info.outputs, name, "output");
}

}  // namespace skerry
