#pragma once

#include <bitset>
#include <optional>

#include "backends/cpu/simd/kernel_set.h"
#include "core/base/dtype.h"
#include "core/base/shape.h"
#include "core/platform/thread_pool.h"

namespace skerry::cpu {

/// Reduces some axes of a tensor of numbers or bool. Threads share the outputs only, so a result
/// does not depend on how many there are. Integers wrap around, and NaN propagates.
class Reducer {
 public:
  Reducer(const KernelSet& kernels, Reduction reduction, DType dtype, const Shape& shape,
          std::bitset<max_rank> reduced);

  bool vectorised() const { return vector_op_ && reduced_.size() == 1; }

  void run(ThreadPool& pool, const std::byte* in, std::byte* out) const;

 private:
  struct Axis {
    Index size;
    Index stride;
  };

  static Index offset_of(std::span<const Axis> axes, Index position);

  void run_vectorised(ThreadPool& pool, const float* in, float* out) const;

  template <class T>
  T reduce_one(const T* in) const;

  const KernelSet* kernels_;
  Reduction reduction_;
  DType dtype_;
  std::vector<Axis> kept_;  // Both with neighbours merged, the innermost first
  std::vector<Axis> reduced_;
  Index outputs_ = 1;
  Index terms_ = 1;  // Of each output
  std::optional<Reduction> vector_op_;
};

}  // namespace skerry::cpu
