#include "tools/commands/common/open_model.h"

#include "core/onnx/onnx.h"
#include "core/platform/files/paths.h"
#include "targets/compiled_folder.h"

namespace skerry {

std::shared_ptr<const Runnable> open_model(const std::filesystem::path& path,
                                           const EngineOptions& options, Device device) {
  std::error_code missing;
  if (device != Device::local || is_directory(path, missing)) {
    require(options.precision == Precision::f32,
            "a compiled folder has its own precision; leave out --precision");
    if (!is_there(path / plan_file)) reject_trained_folder(path);
    return open_compiled_folder(path, options, device);
  }
  return std::make_shared<Engine>(load_onnx(path), options);
}

}  // namespace skerry
