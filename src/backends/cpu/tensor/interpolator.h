#pragma once

#include "backends/cpu/schedule/tiling.h"
#include "core/base/geometry/sampling.h"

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

  Index scratch_bytes() const { return layout_.bytes(); }

  void run(ThreadPool& pool, const T* in, T* out, std::byte* scratch) const;

 private:
  /// An axis that changes, with the unchanged ones just before it.
  struct Level {
    ResizedAxis axis;
    Index outer;
    Index taps;
    Index in_slice;  // Elements at one position of the axis
    Index out_slice;
    ScratchLayout::Array<Index> offsets;
    ScratchLayout::Array<T> weights;
    std::vector<ScratchLayout::Array<T>> buffers;  // One for each worker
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
  ScratchLayout layout_;
};

}  // namespace skerry::cpu
