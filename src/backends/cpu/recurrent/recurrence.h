#pragma once

// The part of an RNN, GRU or LSTM that has to go step by step. The products with the inputs of all
// steps are one GEMM before it. Each step here is a small product, too short to share among threads
// unless its matrix is large, so a task takes some rows of the batch in one direction through all
// steps. Rows may have different lengths, and one that has ended keeps its state. Gates are in
// ONNX's order.

#include "backends/cpu/quantized/integer_conv.h"
#include "core/ops/nn/recurrent_cell.h"

namespace skerry::cpu {

/// The recurrent weights of one direction in 8 bits, with a scale for each column. Each row of the
/// state is rounded to 8 bits for the product.
struct IntegerMatrix {
  PackedIntegers packing;
  std::vector<float> scales;
};

/// For float or double.
template <class T>
class Recurrence {
 public:
  struct Sizes {
    Index steps;
    Index batch;
    Index hidden;
  };

  /// All but the first two may be null.
  struct Operands {
    const T* x;        ///< Times the input weights, as [step, batch, direction, gate, hidden]
    const T* weights;  ///< As in ONNX, or packed with each matrix as one group
    const T* bias;
    const std::int32_t* lengths;
    const T* first_h;
    const T* first_c;
    const T* peepholes;
    T* y;
    T* last_h;
    T* last_c;
  };

  /// No size but `steps` is 0. Only floats can be `packed`, or have `integers` in place of
  /// the operands' weights and bias. `cell` and those must outlive it.
  Recurrence(const KernelSet& kernels, const ops::Cell& cell, Sizes sizes, bool packed, int threads,
             std::span<const IntegerMatrix> integers = {});

  Index scratch_bytes() const { return tasks() * task_bytes_; }
  void run(ThreadPool& pool, const Operands& operands, std::byte* scratch) const;

 private:
  class Task;

  Index tasks() const { return cell_.directions() * divide_up(sizes_.batch, task_rows_); }

  const KernelSet& kernels_;
  const ops::Cell& cell_;
  Sizes sizes_;
  bool packed_;
  Index columns_ = cell_.gates() / cell_.matrices() * sizes_.hidden;  // Of one matrix
  Panels panels_{kernels_, columns_};
  BlockedSum sum_{sizes_.hidden};
  std::span<const IntegerMatrix> integers_;
  std::vector<SharedIntegerConv> integer_products_;  // For each direction, of a task's rows
  Index task_rows_;
  Index integer_bytes_ = 0;  // Of a task's memory, at its start
  Index task_bytes_;
};

}  // namespace skerry::cpu
