#pragma once

#include "backends/cpu/gemm/matrix_stack.h"

namespace skerry::cpu {

/// `y = softmax(scale * q * k + mask) * v`, a block of rows at a time, so that the scores never
/// leave the cache. The rows of `q` and `y` are dense.
class Attention {
 public:
  struct Problem {
    Shape stack;
    Index queries;
    Index depth;
    Index keys;
    Index columns;
    float scale;  ///< Positive
    MatrixStack q, k, v, mask, y;
    bool zeroes_nan;  ///< Whether a row whose softmax is NaN, as if all is masked, weighs nothing
  };

  struct Operands {
    const float *q, *k, *v;
    const float* mask;  ///< May be null
    float* y;
  };

  Attention(const KernelSet& kernels, Problem problem, int threads);

  Index scratch_bytes() const { return layout_.bytes() * threads_; }
  void run(ThreadPool& pool, const Operands& operands, std::byte* scratch) const;

 private:
  /// The right operand of one of the two products.
  struct Factor {
    Panels panels;
    Summation sum;
    ScratchLayout::Array<float> packed;
  };

  void pack(const Factor& factor, const float* matrix, MatrixStrides strides,
            std::byte* scratch) const;
  void multiply(Rows left, Index rows, const Factor& factor, OutputRows out,
                std::byte* scratch) const;

  const KernelSet& kernels_;
  Problem problem_;
  Factor keys_;
  Factor values_;
  int threads_;
  Index shares_;  // Of each matrix's rows, among threads
  Index block_;   // Rows whose scores are held at a time
  ScratchLayout layout_;
  ScratchLayout::Array<const float*> pointers_;
  ScratchLayout::Array<float> scores_;
  ScratchLayout::Array<float> partial_;
};

}  // namespace skerry::cpu
