#include "core/platform/thread_pool.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "core/base/shape.h"

namespace skerry {
namespace {

void expect_each_item_once(ThreadPool& pool, Index count) {
  std::vector<int> visits(count);
  std::vector<std::atomic<int>> users(pool.threads());
  pool.run_ranges(count, 1 << 20, [&](Index begin, Index end, int worker) {
    EXPECT_EQ(++users.at(worker), 1);
    for (Index i = begin; i < end; ++i) ++visits[i];
    --users[worker];
  });
  EXPECT_EQ(visits, std::vector<int>(count, 1));
}

TEST(ThreadPool, RunsEachItemOnce) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (Index count = 0; count < 40; ++count) expect_each_item_once(pool, count);
  }
}

TEST(ThreadPool, ServesSeveralCallersAtOnce) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int i = 0; i < 50; ++i) expect_each_item_once(pool, 17);
    });
  }
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  ThreadPool pool(3);
  EXPECT_THROW(pool.run(30, [](Index task, int) { require(task != 29, "last"); }), Error);
  expect_each_item_once(pool, 30);
}

}  // namespace
}  // namespace skerry
