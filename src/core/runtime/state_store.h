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

  /// What `on` gave holds for as long as this stays the same.
  Index moves() const { return moves_; }

  /// An engine calls this before it updates state.
  void note_update() { host_is_stale_ = true; }

  /// Brings the host tensors up to date, so that they may be read. No engine that uses the store
  /// may be running.
  void copy_to_host();

  /// The same, and they may be written too: the next run uploads them again, to the same addresses.
  void move_to_host();

  /// A copy of the present value, on the host.
  Tensor read(const Tensor& state);

 private:
  struct Resident {
    Tensor host;
    Tensor on_device;
    const Backend* device = nullptr;  // Null while the state is back on the host
  };

  StateMutex mutex_;
  std::atomic<Index> moves_ = 0;
  std::atomic<bool> host_is_stale_ = false;
  std::map<const std::byte*, Resident> residents_;  // By the address of `host`
};

}  // namespace skerry
