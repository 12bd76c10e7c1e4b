// Chooses among the GPUs that the drivers find.

#include "core/backend/devices.h"

#include <algorithm>
#include <array>

#include "backends/gpu/gpu_backend.h"
#include "core/base/text.h"

namespace skerry {
namespace gpu {
namespace {

struct Gpu {
  Candidate candidate;
  Device* device = nullptr;
};

BackendStatus status(const DeviceInfo& info, const std::string& objection) {
  BackendStatus result = {
      std::string(name_of(info.api)),          info.name,        objection.empty(), objection,
      info.kind == DeviceInfo::Kind::software, info.memory_bytes};
  if (info.fp16_tile) result.precisions.push_back(Precision::fp16);
  if (info.tf32_tile) result.precisions.push_back(Precision::tf32);
  return result;
}

std::mutex gpus_mutex;

std::vector<Gpu>& gpus() {
  static auto* const all = [] {
    auto* found = new std::vector<Gpu>;
    for (const auto find : {cuda_candidates, vulkan_candidates}) {
      for (Candidate& candidate : find()) found->push_back({std::move(candidate)});
    }
    return found;
  }();
  return *all;
}

}  // namespace
}  // namespace gpu

std::vector<BackendStatus> list_gpus() {
  std::vector<BackendStatus> all;
  for (const auto& [candidate, device] : gpu::gpus())
    all.push_back(gpu::status(candidate.info, candidate.objection));
  return all;
}

BackendStatus status_of(const Backend& device) {
  const auto* backend = dynamic_cast<const gpu::GpuBackend*>(&device);
  if (backend == nullptr) return {std::string(device.name()), "", true};
  return gpu::status(backend->device.info(), "");
}

std::shared_ptr<const Backend> open_device(std::string_view choice, Precision precision) {
  if (choice == "cpu") return nullptr;
  const bool is_any = choice == "gpu" || choice == "auto";
  require(is_any || choice == "vulkan" || choice == "cuda",
          "the back ends are cpu, gpu, auto, vulkan and cuda, not '{}'", choice);
  const std::scoped_lock lock(gpu::gpus_mutex);
  std::vector<std::string> reasons;
  for (auto& [candidate, device] : gpu::gpus()) {
    const std::string_view driver = name_of(candidate.info.api);
    if (!is_any && driver != choice) continue;
    if (!candidate.objection.empty()) {
      reasons.push_back(format("{}: {}", driver, candidate.objection));
    } else if (is_any && candidate.info.kind == gpu::DeviceInfo::Kind::software) {
      reasons.push_back(format("{}: {} is software", driver, candidate.info.name));
    } else {
      if (device == nullptr) device = new gpu::Device(candidate.open());
      return std::make_shared<gpu::GpuBackend>(*device, precision);
    }
  }
  require(choice == "auto", "there is no usable GPU. {}", join(reasons, ". "));
  return nullptr;
}

}  // namespace skerry
