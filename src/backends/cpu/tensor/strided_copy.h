#pragma once

#include "backends/cpu/schedule/strided_loop.h"
#include "backends/cpu/simd/kernel_set.h"
#include "core/base/dtype.h"
#include "core/base/geometry/strides.h"

namespace skerry::cpu {

/// Copies elements of any type from one placement to another.
class StridedCopy {
 public:
  StridedCopy(const KernelSet& kernels, DType dtype, Shape shape, StridedLayout from,
              StridedLayout to);

  void run(ThreadPool& pool, const std::byte* in, std::byte* out) const;

 private:
  using CopyBlock = void (*)(const KernelSet&, const StridedLoop::Block&, const std::byte*,
                             std::byte*);

  const KernelSet* kernels_;
  CopyBlock copy_block_;
  Index from_bytes_;
  Index to_bytes_;
  StridedLoop loop_;
};

}  // namespace skerry::cpu
