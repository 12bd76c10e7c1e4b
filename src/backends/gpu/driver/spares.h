#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backends/gpu/driver/failures.h"

namespace skerry::gpu {

/// Lends objects that a driver is slow to make, and keeps them when they come back. Several threads
/// may use it at once, and it must outlive its loans.
template <class T>
class Spares {
 public:
  /// A spare one, or else a new one from those arguments.
  template <class... Args>
  std::shared_ptr<T> lend(Args&... args) {
    std::unique_ptr<T> object = take();
    if (!object) object = std::make_unique<T>(args...);
    return {object.release(), [this](T* returned) { keep(returned); }};
  }

 private:
  std::unique_ptr<T> take() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return nullptr;
    std::unique_ptr<T> object = std::move(idle_.back());
    idle_.pop_back();
    return object;
  }

  void keep(T* object) {
    if (is_forked_child()) return;
    const std::scoped_lock lock(mutex_);
    idle_.emplace_back(object);
  }

  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> idle_;
};

}  // namespace skerry::gpu
