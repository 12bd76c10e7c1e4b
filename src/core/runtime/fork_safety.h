#pragma once

// A forked child has only the thread that forked, so a lock that another thread held at that moment
// would never be released there. The runtime therefore uses only these two kinds.

#include <atomic>
#include <mutex>

namespace skerry {

/// The mutex that guards `owner`. `fork` waits for it, so hold it only for a few steps that wait
/// for nothing. Several owners share one: never hold two.
std::mutex& brief_mutex(const void* owner);

/// Lets one thread at a time change some state, for as long as that takes. In a child that was
/// forked in the middle of a change, `lock` throws, since the state is half old and half new.
class StateMutex {
 public:
  void lock();
  void unlock();

 private:
  std::atomic<int> holder_ = 0;  // The process whose thread has it
};

}  // namespace skerry
