#include "core/backend/devices.h"

#include "backends/gpu/gpu_backend.h"
#include "backends/gpu/gpu_list.h"

namespace skerry {
namespace {

/// It is never destroyed, since a session may outlive it at exit, and so may a driver's threads.
gpu::GpuList& machine_gpus() {
  using namespace gpu;
  // The preferred driver is first.
  static auto* const list =
      new GpuList({{Api::cuda, cuda_candidates}, {Api::vulkan, vulkan_candidates}});
  return *list;
}

}  // namespace

std::vector<BackendStatus> list_gpus() { return machine_gpus().list(); }

BackendStatus status_of(const Backend& device) {
  const auto* backend = dynamic_cast<const gpu::GpuBackend*>(&device);
  if (backend == nullptr) return {std::string(device.name()), "", true};
  return gpu::status_of(backend->device.info(), "");
}

std::shared_ptr<const Backend> open_device(std::string_view choice, Precision precision) {
  return machine_gpus().open(choice, precision);
}

}  // namespace skerry
