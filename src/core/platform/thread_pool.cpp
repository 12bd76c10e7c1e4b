#include "core/platform/thread_pool.h"

#include <unistd.h>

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

namespace skerry {
namespace {

constexpr int max_threads = 1024;

/// Longer than the serial stretches inside a run, since waking a worker costs tens of microseconds.
constexpr std::chrono::microseconds spin_time(300);

/// Elements that take about as long to touch as a hand-over between cores.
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

struct ThreadPool::Crew {
  /// Each thread starts on its own share, so that neighbouring layers find their rows in the
  /// same core's cache, and then helps with the others'.
  struct alignas(memory_alignment) Share {
    std::atomic<Index> next = 0;
    Index end = 0;
  };

  explicit Crew(int threads) : shares(threads) {}

  void drain(int worker) {
    try {
      for (std::size_t i = 0; i < shares.size(); ++i) {
        Share& share = shares[(worker + i) % shares.size()];
        for (Index task = share.next++; task < share.end; task = share.next++) {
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
    for (std::thread& worker : workers) worker.join();
  }

  std::vector<Share> shares;
  std::vector<std::thread> workers;
  const pid_t process = getpid();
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
  crew_ = std::make_unique<Crew>(threads_);
  try {
    for (int worker = 1; worker < threads_; ++worker) {
      crew_->workers.emplace_back([crew = crew_.get(), worker] { crew->serve(worker); });
    }
  } catch (const std::system_error& error) {
    crew_->stop();
    fail("cannot start {} threads ({}); ask for fewer", threads_, error.what());
  }
}

ThreadPool::~ThreadPool() {
  if (!crew_) return;
  if (crew_->process == getpid()) {
    crew_->stop();
  } else {
    // A forked child has none of the workers, and so can neither join nor destroy them.
    [[maybe_unused]] const Crew* abandoned = crew_.release();
  }
}

void ThreadPool::run(Index tasks, FunctionRef<void(Index, int)> body) {
  if (tasks <= 1 || !crew_ || crew_->busy.exchange(true)) {
    for (Index task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  Crew& crew = *crew_;
  for (int i = 0; i < threads_; ++i) {
    crew.shares[i].next.store(divide_up(tasks * i, threads_), std::memory_order_relaxed);
    crew.shares[i].end = divide_up(tasks * (i + 1), threads_);
  }
  crew.body = &body;
  crew.open = true;
  crew.wake();
  crew.drain(0);
  crew.open = false;
  while (!spin_until([&] { return crew.inside == 0; }) && crew.process == getpid()) {
    std::this_thread::yield();
  }
  const std::exception_ptr error = std::exchange(crew.error, nullptr);
  crew.failed.store(false, std::memory_order_relaxed);
  crew.busy.store(false, std::memory_order_release);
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
