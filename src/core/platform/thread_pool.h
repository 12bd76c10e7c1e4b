#pragma once

#include <cstdint>
#include <memory>

#include "core/base/function_ref.h"

namespace skerry {

/// Runs the tasks of one kernel on the calling thread and on `threads() - 1` workers, which spin
/// briefly between kernels and then sleep.
class ThreadPool {
 public:
  /// 0 threads: one for each core that this process may use.
  explicit ThreadPool(int threads = 0);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int threads() const { return threads_; }

  /// Calls `body(task, worker)` for each task, and rethrows the first exception. `worker` is below
  /// `threads()` and differs between simultaneous calls, so it can index scratch memory. If the
  /// pool is busy with another caller, this thread runs all the tasks itself.
  void run(std::int64_t tasks, FunctionRef<void(std::int64_t, int)> body);

  /// Calls `body(begin, end, worker)` on ranges that cover `count` items, each of which touches
  /// about `cost` elements. Work too small to share stays on the caller.
  void run_ranges(std::int64_t count, std::int64_t cost,
                  FunctionRef<void(std::int64_t, std::int64_t, int)> body);

 private:
  struct Workers;
  int threads_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace skerry
