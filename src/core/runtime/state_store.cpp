#include "core/runtime/state_store.h"

#include "core/backend/transfer.h"

namespace skerry {

Tensor StateStore::on(const Backend* home, const Tensor& state) {
  if (state.size() == 0) return home == nullptr ? state : copy_to(home, state, nullptr);
  const std::scoped_lock lock(mutex_);
  if (const auto found = residents_.find(state.bytes()); found != residents_.end()) {
    const Resident& resident = found->second;
    if (resident.device == home) return resident.on_device;
    copy_elements(resident.on_device, resident.device, state, nullptr);
    residents_.erase(found);
  }
  if (home == nullptr) return state;
  Tensor uploaded = copy_to(home, state, nullptr);
  residents_[state.bytes()] = {state, uploaded, home};
  return uploaded;
}

void StateStore::move_to_host() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [address, resident] : residents_)
    copy_elements(resident.on_device, resident.device, resident.host, nullptr);
  residents_.clear();
}

Tensor StateStore::read(const Tensor& state) {
  const std::scoped_lock lock(mutex_);
  const auto found = residents_.find(state.bytes());
  if (found == residents_.end() || state.size() == 0) return state.clone();
  return copy_to(nullptr, found->second.on_device, found->second.device);
}

}  // namespace skerry
