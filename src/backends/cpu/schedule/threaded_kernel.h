#pragma once

#include "backends/cpu/schedule/tiling.h"

namespace skerry::cpu {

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
