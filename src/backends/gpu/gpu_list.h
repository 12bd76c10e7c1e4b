#pragma once

#include <map>

#include "backends/gpu/launch/device.h"
#include "core/backend/devices.h"

namespace skerry::gpu {

/// A machine's GPUs, and the choice among them. A driver is loaded only once a choice reaches it,
/// and a device is opened and tested only once. It must outlive the back ends that it gives.
class GpuList {
 public:
  struct Source {
    Api api;
    std::function<std::vector<Candidate>()> find;
  };

  /// The preferred driver is first.
  explicit GpuList(const std::vector<Source>& sources);

  // As `list_gpus` and `open_device`. Several threads may call them at once.
  std::vector<BackendStatus> list();
  std::shared_ptr<const Backend> open(std::string_view choice, Precision precision);

 private:
  struct Gpu {
    /// Why it cannot run at that precision, after the self-test if that is due; empty if it can.
    std::string objection(Precision precision);

    Candidate candidate;
    std::unique_ptr<Device> device;
    std::map<Precision, std::string> verdicts;
  };

  struct Found {
    Source source;
    std::vector<Gpu> gpus;  // Empty until the driver is loaded
  };

  std::vector<Gpu>& gpus_of(Found& driver);
  bool is_hidden(const Candidate& candidate);

  /// Visits the GPUs of the driver `only`, or of all, the best first, until `stop` holds for one.
  Gpu* find(std::string_view only, FunctionRef<bool(Gpu&)> stop);

  std::mutex mutex_;
  std::vector<Found> drivers_;
};

/// With an empty `objection`, it is usable.
BackendStatus status_of(const DeviceInfo& info, const std::string& objection);

}  // namespace skerry::gpu
