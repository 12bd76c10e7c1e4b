#pragma once

// How a kernel cuts its work into tasks, and gives them threads and scratch memory.

#include <algorithm>

#include "backends/cpu/simd/kernel_set.h"
#include "core/base/shape.h"
#include "core/platform/memory.h"
#include "core/platform/thread_pool.h"

namespace skerry::cpu {

struct Span {
  Index begin;
  Index end;
  Index size() const { return end - begin; }
};

/// Part `i` of `parts` nearly equal ones of `count` items.
inline Span share(Index count, Index parts, Index i) {
  return {count * i / parts, count * (i + 1) / parts};
}

/// Calls `body(part)` for the fewest nearly equal parts of `whole` that have at most `most` items.
template <class Body>
void for_parts(Span whole, Index most, const Body& body) {
  for (Index i = 0, parts = divide_up(whole.size(), most); i < parts; ++i) {
    const Span part = share(whole.size(), parts, i);
    body(Span{whole.begin + part.begin, whole.begin + part.end});
  }
}

/// Calls `body(image, part)` for each image that has some of `lines`, which are numbered through
/// all images of that `height`. The part's are numbered within its image.
template <class Body>
void for_images(Span lines, Index height, const Body& body) {
  for (Index image = lines.begin / height; image * height < lines.end; ++image) {
    body(image, Span{std::max<Index>(lines.begin - image * height, 0),
                     std::min(lines.end - image * height, height)});
  }
}

/// How many chunks to cut a sum of `parts` into, if each needs `size` floats for its own total.
inline Index chunks_for(Index parts, Index size) {
  return std::clamp<Index>((Index{1} << 18) / size, 1, std::min<Index>(parts, 16));
}

/// A product's rows and panels, cut into one task for each block of rows and group of panels.
struct Tiling {
  Tiling() = default;

  /// No block has over `tallest` rows. Threads divide the panels if `by_panels`, which pays when
  /// the weights are the larger operand; either side stands in where the other is too short.
  Tiling(Index rows, Index tallest, Index panels, int threads, bool by_panels)
      : rows(rows), panels(panels), blocks(divide_up(rows, tallest)) {
    const auto divides_well = [&](Index count) {
      return count * 8 >= round_up(count, threads) * 7;
    };
    if (by_panels ? divides_well(panels) || rows < threads : rows < threads) {
      groups = std::min<Index>(panels, threads);
    } else {
      blocks = std::min(rows, round_up(blocks, threads));
    }
  }

  Index tasks() const { return blocks * groups; }
  Index tallest() const { return divide_up(rows, blocks); }
  Span rows_of(Index task) const { return share(rows, blocks, task % blocks); }
  Span panels_of(Index task) const { return share(panels, groups, task / blocks); }

  Index rows = 0;
  Index panels = 0;
  Index blocks = 1;
  Index groups = 1;
};

/// 1 for work of under a few microseconds, which costs more to hand to another core than it saves.
inline int worthwhile_threads(const KernelSet& kernels, double macs, int threads) {
  return macs < 16384.0 * kernels.lanes ? 1 : threads;
}

/// Like `pool.run`, but work that was planned for one thread stays on the caller.
inline void run_tasks(ThreadPool& pool, int threads, Index tasks,
                      FunctionRef<void(Index, int)> body) {
  if (threads > 1) return pool.run(tasks, body);
  for (Index task = 0; task < tasks; ++task) body(task, 0);
}

/// Calls `body(i)` for each of `count` items, each of which touches about `cost` elements.
template <class Body>
void parallel_for(ThreadPool& pool, Index count, Index cost, const Body& body) {
  pool.run_ranges(count, cost, [&](Index begin, Index end, int) {
    for (Index i = begin; i < end; ++i) body(i);
  });
}

/// Lays arrays out in one thread's scratch memory.
class ScratchLayout {
 public:
  template <class T>
  struct Array {
    Index offset = 0;
    T* in(std::byte* scratch) const { return reinterpret_cast<T*>(scratch + offset); }
  };

  template <class T>
  Array<T> add(Index count) {
    const Array<T> array{bytes_};
    bytes_ += round_up(count * Index{sizeof(T)}, memory_alignment);
    return array;
  }

  Index bytes() const { return bytes_; }

 private:
  Index bytes_ = 0;
};

/// A kernel that is planned for one shape, and whose tasks need scratch memory. Each thread gets
/// its own copy of `layout_`, and `shared_floats_` follow those.
class ThreadedKernel {
 public:
  ThreadedKernel(const KernelSet& kernels, int threads) : kernels_(kernels), threads_(threads) {}
  virtual ~ThreadedKernel() = default;

  /// For all threads together.
  virtual Index scratch_bytes() const {
    return layout_.bytes() * threads_ + shared_floats_ * Index{sizeof(float)};
  }

 protected:
  /// Calls `body(task, memory)` for each task, with the part of `scratch` that its thread owns.
  template <class Body>
  void for_tasks(ThreadPool& pool, std::byte* scratch, Index tasks, const Body& body) const {
    run_tasks(pool, threads_, tasks,
              [&](Index task, int worker) { body(task, scratch + worker * layout_.bytes()); });
  }

  float* shared_in(std::byte* scratch) const {
    return reinterpret_cast<float*>(scratch + layout_.bytes() * threads_);
  }

  const KernelSet& kernels_;
  int threads_;
  ScratchLayout layout_;
  Index shared_floats_ = 0;
};

}  // namespace skerry::cpu
