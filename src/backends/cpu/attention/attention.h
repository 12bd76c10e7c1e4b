#pragma once

// The scores of an attention grow with the square of the sequence, and three separate steps would
// each move them through memory. This kernel packs the keys and values of one head, and then takes
// a block of queries at a time through both products and the softmax, so the scores stay in the
// cache. A block holds whole rows of scores, so the softmax needs no running maximum.

#include "backends/cpu/gemm/batched_gemm.h"

namespace skerry::cpu {

/// `y = softmax(scale * q * k + mask) * v`. The rows of `q` and `y` are dense.
class Attention final : public ThreadedKernel {
 public:
  struct Problem {
    Shape batch;
    Index queries;
    Index depth;
    Index keys;
    Index columns;
    float scale;  ///< Positive
    MatrixBatch q, k, v, mask, y;
    bool zeroes_nan;  ///< A row whose softmax is NaN, as when all of it is masked, gives zeros
  };

  struct Operands {
    const float *q, *k, *v;
    const float* mask;  ///< May be null
    float* y;
  };

  Attention(const KernelSet& kernels, Problem problem, int threads);

  void run(ThreadPool& pool, const Operands& operands, std::byte* scratch) const;

 private:
  /// The right operand of one of the two products.
  struct RightOperand {
    Panels panels;
    BlockedSum sum;
    ScratchLayout::Array<float> packed;
  };

  void pack(const RightOperand& right, const float* matrix, MatrixStrides strides,
            std::byte* scratch) const;
  void multiply(Rows left, Index rows, const RightOperand& right, OutputRows out,
                std::byte* scratch) const;

  Problem problem_;
  RightOperand keys_;
  RightOperand values_;
  Index shares_;  // The tasks that one matrix's rows are divided into
  Index block_;   // Rows whose scores are held at a time
  ScratchLayout::Array<const float*> pointers_;
  ScratchLayout::Array<float> scores_;
  ScratchLayout::Array<float> partial_;
};

}  // namespace skerry::cpu
