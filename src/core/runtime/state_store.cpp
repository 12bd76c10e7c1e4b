#include "core/runtime/state_store.h"

#include "core/backend/transfer.h"

namespace skerry {

Tensor StateStore::on(const Backend* home, const Tensor& state) {
  if (state.size() == 0) return home == nullptr ? state : copy_to(home, state, nullptr);
  const std::scoped_lock lock(mutex_);
  if (home == nullptr && !residents_.contains(state.bytes())) return state;
  auto& [host, on_device, device] = residents_[state.bytes()];
  if (device == home) return home != nullptr ? on_device : state;
  if (home == nullptr) {
    copy_elements(on_device, device, state, nullptr);
  } else {
    if (on_device.dtype() != state.dtype() || on_device.shape() != state.shape())
      on_device = allocate_on(home, state.dtype(), state.shape());
    host = state;
    copy_elements(state, nullptr, on_device, home);
  }
  device = home;
  ++moves_;
  return home != nullptr ? on_device : state;
}

void StateStore::copy_to_host() {
  const std::scoped_lock lock(mutex_);
  if (!host_is_stale_) return;
  for (const auto& [address, resident] : residents_) {
    if (resident.device != nullptr)
      copy_elements(resident.on_device, resident.device, resident.host, nullptr);
  }
  host_is_stale_ = false;
}

void StateStore::move_to_host() {
  copy_to_host();
  const std::scoped_lock lock(mutex_);
  for (auto& [address, resident] : residents_) resident.device = nullptr;
  ++moves_;
}

Tensor StateStore::read(const Tensor& state) {
  const std::scoped_lock lock(mutex_);
  const auto found = residents_.find(state.bytes());
  if (found == residents_.end() || found->second.device == nullptr || state.size() == 0)
    return state.clone();
  return copy_to(nullptr, found->second.on_device, found->second.device);
}

}  // namespace skerry
