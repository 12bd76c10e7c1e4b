#pragma once

#include <map>

#include "core/backend/backend.h"
#include "core/runtime/fork_safety.h"

namespace skerry {

/// Knows which state tensors have moved to a device. State stays there from run to run, and its
/// host tensor, which names it, is out of date until it comes back. Engines that share state share
/// one store, which the device must outlive.
class StateStore {
 public:
  /// `state` in the memory of `home`, which is null for the host. Moves it there if need be.
  Tensor on(const Backend* home, const Tensor& state);

  /// Brings all state back, so that the host tensors may be read and written. No engine that uses
  /// the store may be running.
  void move_to_host();

  /// A copy of the present value, on the host.
  Tensor read(const Tensor& state);

 private:
  struct Resident {
    Tensor host;
    Tensor on_device;
    const Backend* device;
  };

  StateMutex mutex_;
  std::map<const std::byte*, Resident> residents_;  // By the address of `host`
};

}  // namespace skerry
