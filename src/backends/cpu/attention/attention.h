#pragma once

// The scores of an attention grow with the square of the sequence, and three separate steps would
// each move them through memory. This kernel packs the keys and values of one head, and then takes
// a block of queries at a time through both products and the softmax, so the scores stay in the
// cache. A block holds whole rows of scores, so the softmax needs no running maximum. It divides
// the results by their row's sum, since those are far fewer than the scores.
//
// Heads that share their keys and values are one task. A decoder's step has so few queries that it
// reads the keys where they lie.

#include "backends/cpu/gemm/panels.h"
#include "core/ops/lowered/products.h"

namespace skerry::cpu {

/// `y = softmax(scale * q * k + mask) * v`. The rows of `q` and `y` are dense.
class Attention final : public ThreadedKernel {
 public:
  struct Operands {
    const float *q, *k, *v;
    const float* mask;  ///< May be null
    float* y;
  };

  /// `op` must outlive it.
  Attention(const KernelSet& kernels, const ops::Attention& op, ops::Attention::Layout layout,
            int threads);

  void run(ThreadPool& pool, const Operands& operands, std::byte* scratch) const;

 private:
  /// The right operand of one of the two products.
  struct RightOperand {
    Panels panels;
    BlockedSum sum;
    ScratchLayout::Array<float> packed;
  };

  /// Some queries of one head, and where its keys and values are read.
  struct Block {
    Rows queries;
    Rows mask;
    OutputRows y;
    Index rows;
    const float* keys;
    const float* values;
  };

  RightOperand right_operand(Index depth, Index columns, bool is_packed);
  const float* pack(const RightOperand& right, const float* matrix, MatrixStrides strides,
                    std::byte* scratch) const;
  void multiply(Rows left, Index rows, const RightOperand& right, const float* panels,
                OutputRows out, std::byte* scratch) const;
  void attend(const Block& block, std::byte* scratch) const;

  const ops::Attention& op_;
  ops::Attention::Layout p_;
  Index heads_;  // Neighbours in the batch that share keys and values
  bool packs_keys_;
  bool packs_values_;
  RightOperand keys_;
  RightOperand values_;
  Index shares_;  // The tasks that one matrix's rows are divided into
  // Rows whose scores are held at a time. 24 are whole tiles for every instruction set, and a block
  // has more while its scores fit L1.
  Index block_ = 24 * std::clamp<Index>(256 / std::max<Index>(p_.keys, 1), 1, 4);
  ScratchLayout::Array<const float*> pointers_ = layout_.add<const float*>(block_);
  ScratchLayout::Array<float> scores_ = layout_.add<float>(block_ * keys_.panels.padded_total());
  ScratchLayout::Array<float> factors_ = layout_.add<float>(block_);
  ScratchLayout::Array<float> partial_ =
      layout_.add<float>(std::max(keys_.sum.partial_size(block_, keys_.panels),
                                  values_.sum.partial_size(block_, values_.panels)));
};

}  // namespace skerry::cpu
