#pragma once

// Finds and opens GPUs. src/backends/gpu defines these functions, and core/runtime/standalone
// defines them for skerry::core, which has no GPU back end.

#include "core/backend/backend.h"

namespace skerry {

/// A back end on this machine, as `skerry backends` lists it.
struct BackendStatus {
  std::string name;    ///< "vulkan" or "cuda"
  std::string device;  ///< Empty if the driver found none
  bool usable = false;
  std::string reason;  ///< Why it is not usable, with the way out
  bool is_software = false;
  Index memory_bytes = 0;

  /// Those for which it has matrix units. With any other it computes in float32.
  std::vector<Precision> precisions;
};

/// Each device of each driver, the preferred first. Runs the self-test on any that has not had it.
std::vector<BackendStatus> list_gpus();

/// That of a back end that `open_device` gave.
BackendStatus status_of(const Backend& device);

/// The back end that `choice` names, or null for the CPU. `choice` is "cpu", "gpu" for the best
/// real GPU, "auto" for that or else the CPU, "vulkan", which also accepts a software driver, or
/// "cuda". Throws, with the reason and the way out, if no such device passes its self-test.
std::shared_ptr<const Backend> open_device(std::string_view choice,
                                           Precision precision = Precision::f32);

}  // namespace skerry
