#pragma once

#include "core/base/shape.h"
#include "core/platform/thread_pool.h"

namespace skerry::cpu {

/// Calls `body(i)` for each of `count` items, each of which touches about `cost` elements.
template <class Body>
void parallel_for(ThreadPool& pool, Index count, Index cost, const Body& body) {
  pool.run_ranges(count, cost, [&](Index begin, Index end, int) {
    for (Index i = begin; i < end; ++i) body(i);
  });
}

}  // namespace skerry::cpu
