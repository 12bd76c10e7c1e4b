#pragma once

// Products of two computed operands, a stack of matrices at a time: the right one is packed on the
// spot. Every operand may be a transposed view, which spares attention its copies.

#include "backends/cpu/gemm/panels.h"
#include "backends/cpu/schedule/tiling.h"

namespace skerry::cpu {

/// Matrices along leading axes. One of `matrix`'s strides is 1, or 0 for a mask that broadcasts.
struct MatrixStack {
  Shape strides;  ///< One for each leading axis, 0 where it broadcasts
  MatrixStrides matrix;

  /// Where the matrix at a flat position of `stack` starts.
  Index offset(const Shape& stack, Index position) const;
};

/// `y = a * b`. The rows of `a` and `y` are dense.
class StackedProduct {
 public:
  struct Problem {
    Shape stack;
    Index rows;
    Index depth;
    Index columns;
    MatrixStack a;
    MatrixStack b;
    MatrixStack y;
  };

  StackedProduct(const KernelSet& kernels, Problem problem, int threads);

  Index scratch_bytes() const { return layout_.bytes() * threads_; }
  void run(ThreadPool& pool, const float* a, const float* b, float* y, std::byte* scratch) const;

 private:
  const KernelSet& kernels_;
  Problem problem_;
  Panels panels_;
  Summation sum_;
  int threads_;
  Tiling tiling_;
  ScratchLayout layout_;
  ScratchLayout::Array<const float*> pointers_;
  ScratchLayout::Array<float> packed_;
  ScratchLayout::Array<float> partial_;
};

}  // namespace skerry::cpu
