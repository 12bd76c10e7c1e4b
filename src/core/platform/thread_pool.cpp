// A fork-join pool for kernels, which often last only microseconds. Workers spin between kernels,
// since waking a sleeping thread would take longer than the kernel, and steal tasks once their own
// are done. The trap is a worker that wakes late: it may take tasks only while the job is `open`,
// and the caller returns only when no worker is `inside`.

#include "core/platform/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

#include "core/base/shape.h"
#include "core/platform/cpu.h"
#include "core/platform/memory.h"
#include "core/platform/process/process.h"

namespace skerry {
namespace {

constexpr int max_threads = 1024;

/// Longer than the serial stretches inside a run, since waking a worker costs tens of microseconds.
constexpr std::chrono::microseconds spin_time(300);

/// Processing this many elements takes about as long as handing a task to another core.
constexpr Index least_shared_work = 16384;

/// Spins until `done()`, or returns false after `spin_time`.
template <class Done>
bool spin_until(const Done& done) {
  if (done()) return true;
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  do {
    for (int i = 0; i < 32; ++i) {
      if (done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

struct ThreadPool::Workers {
  /// Each thread starts on its own range, so that neighbouring layers find their rows in the
  /// same core's cache, and then helps with the others'.
  struct alignas(memory_alignment) TaskRange {
    std::atomic<Index> next = 0;
    Index end = 0;
  };

  explicit Workers(int count) : ranges(count) {}

  void drain(int worker) {
    try {
      for (std::size_t i = 0; i < ranges.size(); ++i) {
        TaskRange& range = ranges[(worker + i) % ranges.size()];
        for (Index task = range.next++; task < range.end; task = range.next++) {
          (*body)(task, worker);
        }
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }

  void serve(int worker) {
    for (unsigned seen = 0; !stopping;) {
      if (!spin_until([&] { return epoch != seen; })) epoch.wait(seen);
      seen = epoch;
      ++inside;
      if (open) drain(worker);
      --inside;
    }
  }

  void wake() {
    ++epoch;
    epoch.notify_all();
  }

  void stop() {
    stopping = true;
    wake();
    for (std::thread& worker : threads) worker.join();
  }

  std::vector<TaskRange> ranges;
  std::vector<std::thread> threads;
  const int process = process_id();
  std::exception_ptr error;
  std::atomic<bool> failed = false;
  std::atomic<bool> busy = false;

  alignas(memory_alignment) std::atomic<unsigned> epoch = 0;
  std::atomic<int> inside = 0;
  std::atomic<bool> open = false;
  std::atomic<bool> stopping = false;
  const FunctionRef<void(Index, int)>* body = nullptr;
};

ThreadPool::ThreadPool(int threads) : threads_(threads == 0 ? usable_cores() : threads) {
  require(threads_ > 0 && threads_ <= max_threads,
          "cannot use {} threads: give 1 to {}, or 0 for one a core", threads, max_threads);
  if (threads_ == 1) return;
  workers_ = std::make_unique<Workers>(threads_);
  try {
    for (int worker = 1; worker < threads_; ++worker) {
      workers_->threads.emplace_back(
          [workers = workers_.get(), worker] { workers->serve(worker); });
    }
  } catch (const std::system_error& error) {
    workers_->stop();
    fail("cannot start {} threads ({}); ask for fewer", threads_, error.what());
  }
}

ThreadPool::~ThreadPool() {
  if (!workers_) return;
  if (workers_->process == process_id()) {
    workers_->stop();
  } else {
    // A forked child has none of the workers, and so can neither join nor destroy them.
    [[maybe_unused]] const Workers* abandoned = workers_.release();
  }
}

void ThreadPool::run(Index tasks, FunctionRef<void(Index, int)> body) {
  if (tasks <= 1 || !workers_ || workers_->busy.exchange(true)) {
    for (Index task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  Workers& workers = *workers_;
  for (int i = 0; i < threads_; ++i) {
    workers.ranges[i].next.store(divide_up(tasks * i, threads_), std::memory_order_relaxed);
    workers.ranges[i].end = divide_up(tasks * (i + 1), threads_);
  }
  workers.body = &body;
  workers.open = true;
  workers.wake();
  workers.drain(0);
  workers.open = false;
  while (!spin_until([&] { return workers.inside == 0; }) && workers.process == process_id()) {
    std::this_thread::yield();
  }
  const std::exception_ptr error = std::exchange(workers.error, nullptr);
  workers.failed.store(false, std::memory_order_relaxed);
  workers.busy.store(false, std::memory_order_release);
  if (error) std::rethrow_exception(error);
}

void ThreadPool::run_ranges(Index count, Index cost, FunctionRef<void(Index, Index, int)> body) {
  const double work = static_cast<double>(count) * static_cast<double>(cost) / least_shared_work;
  const Index most = threads_ == 1 ? 1 : 4 * threads_;
  Index tasks = std::min(count, static_cast<Index>(std::clamp<double>(work, 1, most)));
  if (tasks > threads_) tasks -= tasks % threads_;
  run(tasks, [&](Index task, int worker) {
    body(count * task / tasks, count * (task + 1) / tasks, worker);
  });
}

}  // namespace skerry
