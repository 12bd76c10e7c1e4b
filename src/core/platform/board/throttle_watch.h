#pragma once

#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <optional>
#include <thread>

namespace skerry {

/// Follows the throttling flags of a Raspberry Pi's firmware. The firmware remembers that it has
/// throttled, but Linux's driver `raspberrypi-hwmon` clears that every 2 seconds, so a thread reads
/// the flags more often.
class ThrottleWatch {
 public:
  explicit ThrottleWatch(std::filesystem::path file);
  ~ThrottleWatch();
  ThrottleWatch(const ThrottleWatch&) = delete;
  ThrottleWatch& operator=(const ThrottleWatch&) = delete;

  /// Whether the CPU has been throttled since construction. Nothing if the flags cannot tell.
  std::optional<bool> throttled();

 private:
  void sample();

  std::filesystem::path file_;
  std::optional<unsigned long> from_before_;  ///< Remembered flags that have not been cleared yet
  bool has_throttled_ = false;
  bool is_ending_ = false;
  std::mutex mutex_;
  std::condition_variable ending_;
  std::thread poller_;
};

}  // namespace skerry
