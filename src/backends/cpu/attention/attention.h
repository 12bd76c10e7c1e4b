#pragma once

// The scores of an attention grow with the square of the sequence, and three separate steps would
// each move them through memory. This kernel packs the keys and values of one head, and then takes
// a block of queries at a time through both products and the softmax, so the scores stay in the
// cache. A block holds whole rows of scores, so the softmax needs no running maximum.

#include <cmath>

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

  Attention(const KernelSet& kernels, Problem problem, int threads)
      : ThreadedKernel(kernels, threads), problem_(std::move(problem)) {
    const Problem& p = problem_;
    const Index matrices = element_count(p.batch);
    // Packing costs about as much as eight more rows.
    const double macs = static_cast<double>(matrices * (p.queries + 8)) *
                        static_cast<double>(p.keys * (p.depth + p.columns));
    threads_ = worthwhile_threads(kernels, macs, threads);
    const bool divides_well = matrices % threads_ == 0 || matrices > 4 * threads_;
    shares_ = divides_well ? 1 : std::min<Index>(threads_, p.queries);
  }

  void run(ThreadPool& pool, const Operands& o, std::byte* scratch) const {
    const Problem& p = problem_;
    for_tasks(pool, scratch, element_count(p.batch) * shares_, [&](Index task, std::byte* mine) {
      const auto at = [&](const MatrixBatch& x, Index row) {
        return x.offset(p.batch, task / shares_) + row * x.matrix.row_stride;
      };
      pack(keys_, o.k + at(p.k, 0), p.k.matrix, mine);
      pack(values_, o.v + at(p.v, 0), p.v.matrix, mine);
      const OutputRows out = {scores_.in(mine), keys_.panels.padded_total()};
      const Rows scores = {out.data, out.stride};
      for (auto [row, end] = share(p.queries, shares_, task % shares_); row < end; row += block_) {
        const Index rows = std::min(block_, end - row);
        multiply({o.q + at(p.q, row), p.q.matrix.row_stride}, rows, keys_, out, mine);
        if (o.mask != nullptr) {
          const Rows mask = {o.mask + at(p.mask, row), p.mask.matrix.row_stride,
                             p.mask.matrix.column_stride};
          if (p.scale != 1)
            kernels_.arithmetic(Arithmetic::multiply, {}, scores, {&p.scale, 0, 0}, out, rows,
                                p.keys);
          kernels_.arithmetic(Arithmetic::add, {}, scores, mask, out, rows, p.keys);
        }
        kernels_.softmax(scores, out, rows, p.keys, o.mask != nullptr ? 1 : p.scale);
        for (Index r = 0; p.zeroes_nan && p.keys > 0 && r < rows; ++r) {
          // One NaN makes the whole row NaN through its sum, so the first element tells.
          float* weights = out.data + r * out.stride;
          if (std::isnan(weights[0])) std::fill_n(weights, p.keys, 0.0F);
        }
        multiply(scores, rows, values_, {o.y + at(p.y, row), p.y.matrix.row_stride}, mine);
      }
    });
  }

 private:
  /// The right operand of one of the two products.
  struct RightOperand {
    Panels panels;
    BlockedSum sum;
    ScratchLayout::Array<float> packed;
  };

  RightOperand right_operand(Index depth, Index columns) {
    const Panels panels(kernels_, columns);
    return {panels, BlockedSum(depth), layout_.add<float>(depth * panels.padded_total())};
  }

  void pack(const RightOperand& right, const float* matrix, MatrixStrides strides,
            std::byte* scratch) const {
    const Index depth = right.sum.depth();
    for (Index panel = 0; panel < right.panels.count(); ++panel) {
      pack_panel(kernels_, right.panels, panel, matrix, strides, depth,
                 right.packed.in(scratch) + right.panels.first(panel) * depth);
    }
  }

  void multiply(Rows left, Index rows, const RightOperand& right, OutputRows out,
                std::byte* scratch) const {
    point_at_rows(pointers_.in(scratch), left.data, left.stride, rows);
    for (Index panel = 0; panel < right.panels.count(); ++panel) {
      const Index column = right.panels.first(panel);
      const Product product = {
          .rows = pointers_.in(scratch),
          .row_count = rows,
          .panel = right.packed.in(scratch) + column * right.sum.depth(),
          .columns = right.panels.columns(panel),
          .out = {out.data + column, out.stride},
      };
      right.sum.multiply(kernels_, product, partial_.in(scratch));
    }
  }

  Problem problem_;
  RightOperand keys_ = right_operand(problem_.depth, problem_.keys);
  RightOperand values_ = right_operand(problem_.keys, problem_.columns);
  Index shares_;  // The tasks that one matrix's rows are divided into
  // Rows whose scores are held at a time. 24 are whole tiles for every instruction set, and a block
  // has more while its scores fit L1.
  Index block_ = 24 * std::clamp<Index>(256 / std::max<Index>(problem_.keys, 1), 1, 4);
  ScratchLayout::Array<const float*> pointers_ = layout_.add<const float*>(block_);
  ScratchLayout::Array<float> scores_ = layout_.add<float>(block_ * keys_.panels.padded_total());
  ScratchLayout::Array<float> partial_ =
      layout_.add<float>(std::max(keys_.sum.partial_size(block_, keys_.panels),
                                  values_.sum.partial_size(block_, values_.panels)));
};

}  // namespace skerry::cpu
