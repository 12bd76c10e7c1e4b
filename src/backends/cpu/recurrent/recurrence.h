#pragma once

// The part of an RNN, GRU or LSTM that goes step by step. Gates are in ONNX's order.

#include <optional>

#include "backends/cpu/gemm/panels.h"
#include "backends/cpu/recurrent/gate_function.h"
#include "core/platform/thread_pool.h"

namespace skerry::cpu {

struct Cell {
  /// Each is numbered by its gates.
  enum class Kind { rnn = 1, gru = 3, lstm = 4 };
  enum class Direction { forward, reverse, both };

  Index gates() const { return static_cast<Index>(kind); }
  Index directions() const { return direction == Direction::both ? 2 : 1; }
  Index functions_per_direction() const { return std::max<Index>(gates() - 1, 1); }

  /// The matrices that one direction's weights are cut into. A GRU's gates take different inputs.
  Index matrices() const { return kind == Kind::gru ? 3 : 1; }

  Kind kind;
  Direction direction;
  std::vector<GateFunction> functions;
  std::optional<float> clip;
  bool input_forget = false;
  bool linear_before_reset = false;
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
    const T* x;        ///< Already times the input weights: step, batch, direction, gate, hidden
    const T* weights;  ///< As in ONNX; or if packed, as a group for each of the matrices
    const T* bias;
    const std::int32_t* lengths;
    const T* first_h;
    const T* first_c;
    const T* peepholes;
    T* y;
    T* last_h;
    T* last_c;
  };

  /// No size but `steps` is 0. Only floats can be `packed`. `cell` must outlive it.
  Recurrence(const KernelSet& kernels, const Cell& cell, Sizes sizes, bool packed, int threads);

  Index scratch_bytes() const { return tasks() * task_bytes_; }
  void run(ThreadPool& pool, const Operands& operands, std::byte* scratch) const;

 private:
  class Task;

  Index tasks() const { return cell_.directions() * divide_up(sizes_.batch, task_rows_); }

  const KernelSet& kernels_;
  const Cell& cell_;
  Sizes sizes_;
  bool packed_;
  Index columns_;  // Of one matrix
  Panels panels_;
  Summation summation_;
  Index task_rows_;
  Index task_bytes_;
};

}  // namespace skerry::cpu
