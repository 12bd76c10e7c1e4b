#pragma once

// Products of two batches of matrices that are both computed, so that neither can be packed at load
// time. Each task packs the panels of the right operand that it needs. Operands are read through
// strides, so a Transpose before or after the product costs no copy.

#include "backends/cpu/gemm/panels.h"
#include "core/base/geometry/matrix_batch.h"

namespace skerry::cpu {

/// `y = a * b`. The rows of `a` and `y` are dense.
class BatchedGemm final : public ThreadedKernel {
 public:
  struct Problem {
    Shape batch;
    Index rows;
    Index depth;
    Index columns;
    MatrixBatch a;
    MatrixBatch b;
    MatrixBatch y;
  };

  BatchedGemm(const KernelSet& kernels, Problem problem, int threads);

  void run(ThreadPool& pool, const float* a, const float* b, float* y, std::byte* scratch) const;

  /// For a kernel of one thread: computes some rows, which are numbered through all matrices.
  void run_rows(Span rows, const float* a, const float* b, float* y, std::byte* scratch) const;

 private:
  void run_block(Index matrix, Span rows, Span panels, const float* a, const float* b, float* y,
                 std::byte* scratch) const;

  Problem problem_;
  Panels panels_{kernels_, problem_.columns};
  BlockedSum sum_{problem_.depth};
  Tiling tiling_;
  ScratchLayout::Array<const float*> pointers_;
  ScratchLayout::Array<float> packed_;
  ScratchLayout::Array<float> partial_;
};

}  // namespace skerry::cpu
