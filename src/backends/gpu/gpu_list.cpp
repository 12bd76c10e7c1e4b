#include "backends/gpu/gpu_list.h"

#include <cstdlib>

#include "backends/gpu/driver/failures.h"
#include "backends/gpu/gpu_backend.h"
#include "backends/gpu/self_test/self_test.h"

namespace skerry::gpu {
namespace {

bool has_units_for(const DeviceInfo& info, Precision precision) {
  return (precision == Precision::fp16 && info.fp16_tile) ||
         (precision == Precision::tf32 && info.tf32_tile);
}

}  // namespace

BackendStatus status_of(const DeviceInfo& info, const std::string& objection) {
  BackendStatus status = {.name = std::string(name_of(info.api)),
                          .device = info.name,
                          .usable = objection.empty(),
                          .reason = objection,
                          .is_software = info.kind == DeviceInfo::Kind::software,
                          .memory_bytes = info.memory_bytes};
  for (const Precision precision : {Precision::fp16, Precision::tf32}) {
    if (has_units_for(info, precision)) status.precisions.push_back(precision);
  }
  return status;
}

std::string GpuList::Gpu::objection(Precision precision) {
  if (!candidate.objection.empty()) return candidate.objection;
  // An error, such as a full memory, may pass. So it is no verdict, and the next call tries again.
  try {
    if (!device) device = std::make_unique<Device>(candidate.open());
    for (const Precision tested : {Precision::f32, precision}) {
      if (tested != Precision::f32 && !has_units_for(candidate.info, tested)) continue;
      if (!verdicts.contains(tested)) verdicts.emplace(tested, self_test(*device, tested));
      if (!verdicts[tested].empty()) return verdicts[tested];
    }
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

GpuList::GpuList(const std::vector<Source>& sources) {
  for (const Source& source : sources) drivers_.push_back({source});
}

std::vector<GpuList::Gpu>& GpuList::gpus_of(Found& driver) {
  if (!driver.gpus.empty()) return driver.gpus;
  for (Candidate& candidate : driver.source.find()) {
    if (is_hidden(candidate)) {
      candidate.objection =
          "CUDA_VISIBLE_DEVICES hides it; reserve a GPU for this job, or unset that variable";
    }
    driver.gpus.push_back({std::move(candidate)});
  }
  return driver.gpus;
}

// Ray and Slurm hand out GPUs by this variable, which Vulkan ignores. Only CUDA knows which GPU a
// number in it stands for.
bool GpuList::is_hidden(const Candidate& candidate) {
  if (candidate.info.api == Api::cuda || candidate.nvidia_uuid.empty() ||
      std::getenv("CUDA_VISIBLE_DEVICES") == nullptr) {
    return false;
  }
  return find(name_of(Api::cuda), [&](const Gpu& gpu) {
           return gpu.candidate.nvidia_uuid == candidate.nvidia_uuid;
         }) == nullptr;
}

GpuList::Gpu* GpuList::find(std::string_view only, FunctionRef<bool(Gpu&)> stop) {
  using enum DeviceInfo::Kind;
  for (const DeviceInfo::Kind kind : {discrete, integrated, software}) {
    for (Found& driver : drivers_) {
      if (!only.empty() && name_of(driver.source.api) != only) continue;
      for (Gpu& gpu : gpus_of(driver)) {
        if (gpu.candidate.info.kind == kind && stop(gpu)) return &gpu;
      }
    }
  }
  return nullptr;
}

std::vector<BackendStatus> GpuList::list() {
  std::vector<BackendStatus> all;
  if (is_forked_child()) {
    for (const Found& driver : drivers_)
      all.push_back(status_of({driver.source.api}, std::string(forked_child_objection)));
    return all;
  }
  const std::scoped_lock lock(mutex_);
  find("", [&](Gpu& gpu) {
    all.push_back(status_of(gpu.candidate.info, gpu.objection(Precision::f32)));
    return false;
  });
  return all;
}

std::shared_ptr<const Backend> GpuList::open(std::string_view choice, Precision precision) {
  const bool takes_any_driver = choice == "gpu" || choice == "auto";
  require(takes_any_driver || choice == "cpu" || choice == "vulkan" || choice == "cuda",
          "the back ends are cpu, gpu, vulkan, cuda and auto, not '{}'", choice);
  if (choice == "cpu" || (choice == "auto" && is_forked_child())) return nullptr;
  require(!is_forked_child(), "{}", forked_child_objection);

  const std::scoped_lock lock(mutex_);
  std::string reasons;
  const Gpu* best = find(takes_any_driver ? "" : choice, [&](Gpu& gpu) {
    const DeviceInfo& info = gpu.candidate.info;
    const std::string objection =
        takes_any_driver && info.kind == DeviceInfo::Kind::software
            ? "it is software, and slower than the CPU; only the back end vulkan takes it"
            : gpu.objection(precision);
    reasons += format("\n  {}{}: {}", name_of(info.api), info.name.empty() ? "" : ", " + info.name,
                      objection);
    return objection.empty();
  });
  if (best != nullptr) return std::make_shared<GpuBackend>(*best->device, precision);
  require(choice == "auto", "there is no usable GPU:{}", reasons);
  return nullptr;
}

}  // namespace skerry::gpu
