#include "core/platform/board/throttle_watch.h"

#include <fstream>

namespace skerry {
namespace {

// These bits tell of a capped clock, throttling and the soft temperature limit. Those 16 bits
// higher tell whether each has happened since they were last cleared.
constexpr unsigned long throttled_now = 0xE;
constexpr unsigned long throttled_once = throttled_now << 16;

constexpr std::chrono::milliseconds period(200);

}  // namespace

ThrottleWatch::ThrottleWatch(std::filesystem::path file) : file_(std::move(file)) {
  sample();
  poller_ = std::thread([this] {
    std::unique_lock lock(mutex_);
    while (!ending_.wait_for(lock, period, [this] { return is_ending_; })) sample();
  });
}

ThrottleWatch::~ThrottleWatch() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  ending_.notify_one();
  poller_.join();
}

std::optional<bool> ThrottleWatch::throttled() {
  const std::lock_guard lock(mutex_);
  sample();
  if (has_throttled_) return true;
  // A flag that was set before, and never cleared, would hide a new event.
  return from_before_ == 0 ? std::optional(false) : std::nullopt;
}

void ThrottleWatch::sample() {
  unsigned long flags = 0;
  if (!(std::ifstream(file_) >> std::hex >> flags)) return;
  from_before_ = from_before_.value_or(throttled_once) & flags;
  has_throttled_ |= (flags & (throttled_now | throttled_once) & ~*from_before_) != 0;
}

}  // namespace skerry
