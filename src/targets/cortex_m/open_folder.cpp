#include "targets/cortex_m/open_folder.h"

#include "core/onnx/onnx.h"
#include "targets/common/plan_json.h"
#include "targets/cortex_m/compiler/plan/plan.h"
#include "targets/cortex_m/qemu/qemu.h"

namespace skerry::cortex_m {

std::shared_ptr<const CompiledModel> open_folder(const StoredFolder& folder) {
  FirmwarePlan plan = plan_from(folder.target, folder.plan);
  ModelInfo info = load_onnx(folder.path / compiled_model_file).info;
  if (folder.device == Device::local)
    return std::make_shared<FirmwareModel>(std::move(plan), std::move(info));
  return std::make_shared<qemu::QemuModel>(std::move(plan), std::move(info), folder.path / "build");
}

}  // namespace skerry::cortex_m
