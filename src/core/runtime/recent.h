#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "core/runtime/fork_safety.h"

namespace skerry {

/// A cache of the items last used, for several threads. The latest is tried first.
template <class T>
class Recent {
 public:
  static constexpr std::size_t capacity = 32;

  /// The item that `fits`, or else the result of `make`. That runs under no lock, so threads that
  /// need the same new item may each make it. All then get the first.
  template <class Fits, class Make>
  std::shared_ptr<const T> get(const Fits& fits, const Make& make) {
    if (const std::scoped_lock lock(brief_mutex(this)); bring_to_front(fits)) return items_.front();
    auto item = std::make_shared<const T>(make());
    std::shared_ptr<const T> dropped;  // Freed after the lock is
    const std::scoped_lock lock(brief_mutex(this));
    if (!bring_to_front(fits)) {
      if (items_.size() == capacity) {
        dropped = std::move(items_.back());
        items_.pop_back();
      }
      items_.insert(items_.begin(), std::move(item));
    }
    return items_.front();
  }

 private:
  template <class Fits>
  bool bring_to_front(const Fits& fits) {
    const auto found = std::ranges::find_if(items_, [&](const auto& item) { return fits(*item); });
    if (found == items_.end()) return false;
    std::rotate(items_.begin(), found, found + 1);
    return true;
  }

  std::vector<std::shared_ptr<const T>> items_;
};

}  // namespace skerry
