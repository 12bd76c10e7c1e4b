#pragma once

#include "backends/cpu/simd/kernel_set.h"
#include "core/base/geometry/sampling.h"
#include "core/platform/thread_pool.h"

namespace skerry::cpu {

/// Linear or cubic resizing of `float` or `double`, one axis after the other. Each position of a
/// resized axis blends whole slices of the input into a buffer, which the next axis then resizes;
/// so the work is on long runs, and stays in the cache.
template <class T>
class Interpolator {
 public:
  /// At least one of the axes changes, and none is empty. `fill` is the extrapolation value.
  Interpolator(const KernelSet& kernels, const Sampling& sampling,
               std::span<const ResizedAxis> axes, T fill, int threads);

  Index scratch_bytes() const { return scratch_bytes_; }

  void run(ThreadPool& pool, const T* in, T* out, std::byte* scratch) const;

 private:
  /// An axis that changes, with the unchanged ones just before it.
  struct Level {
    ResizedAxis axis;
    Index outer;
    Index taps;
    Index in_slice;  // Elements at one position of the axis
    Index out_slice;
    Index offsets = 0;  // These three are places in scratch memory
    Index weights = 0;
    Index buffers = 0;  // One for each worker
  };

  /// Computes slices `begin` to `end` of a level's `outer * axis.to`.
  void resize(const Level& level, const T* in, T* out, Index begin, Index end, std::byte* scratch,
              int worker) const;

  void blend(const T* in, const Index* offsets, const T* weights, Index taps, T* out,
             Index count) const;

  const KernelSet* kernels_;
  Sampling sampling_;
  T fill_;
  std::vector<Level> levels_;
  Index scratch_bytes_ = 0;
};

}  // namespace skerry::cpu
