#include "tools/commands/common/open_model.h"

#include "core/onnx/onnx.h"
#include "tools/commands/files/compiled_folder.h"

namespace skerry {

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

}  // namespace skerry
