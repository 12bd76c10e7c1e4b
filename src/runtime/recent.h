#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

namespace skerry {

/// A cache of the items last used, for several threads. The latest is tried first.
template <class T>
class Recent {
 public:
  static constexpr std::size_t capacity = 32;

  /// The item that `fits`, or else the result of `make`.
  template <class Fits, class Make>
  std::shared_ptr<const T> get(const Fits& fits, const Make& make) {
    const std::scoped_lock lock(mutex_);
    auto found = std::ranges::find_if(items_, [&](const auto& item) { return fits(*item); });
    if (found == items_.end()) {
      auto item = std::make_shared<const T>(make());
      if (items_.size() == capacity) items_.pop_back();
      found = items_.insert(items_.end(), std::move(item));
    }
    std::rotate(items_.begin(), found, found + 1);
    return items_.front();
  }

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<const T>> items_;
};

}  // namespace skerry
