#pragma once

#include <atomic>

#include "backends/gpu/launch/launch.h"
#include "backends/gpu/launch/memory_pool.h"
#include "backends/gpu/launch/program_cache.h"

namespace skerry::gpu {

/// An open GPU, with its memory and its compiled kernels. All sessions of a process share it, and
/// it must outlive them.
class Device {
 public:
  explicit Device(std::unique_ptr<Driver> opened)
      : driver(std::move(opened)),
        memory(*driver, Memory::Place::device),
        host_memory(*driver, Memory::Place::host),
        programs(*driver) {}

  const DeviceInfo& info() const { return driver->info(); }

  /// A kernel that makes these launches. If it is called and not recorded, it waits for them.
  Kernel kernel(Launches launches);

  /// The calls are of such kernels, or do nothing.
  std::unique_ptr<Recording> record(std::span<const Call> calls);

  const std::unique_ptr<Driver> driver;
  MemoryPool memory;
  MemoryPool host_memory;
  ProgramCache programs;

  /// For tests: kernels that are recorded from now on check every index, and are slower.
  std::atomic<bool> checks_bounds = false;

  std::atomic<Index> submissions = 0;
  std::atomic<Index> dispatches = 0;
};

}  // namespace skerry::gpu
