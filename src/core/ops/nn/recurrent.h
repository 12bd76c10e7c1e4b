#pragma once

// The primitives that carry a state along a sequence.

#include "core/ops/lowered.h"
#include "core/ops/nn/recurrent_cell.h"

namespace skerry::ops {

/// The part of an RNN, GRU or LSTM that goes step by step. Its inputs have the positions of an
/// LSTM's, but `x` is already multiplied by W, which is left out, and `bias` is only the recurrent
/// half of B.
struct Recurrence {
  static constexpr std::string_view name = "Recurrence";
  enum Input { x, weights = 2, bias, lengths, first_h, first_c, peepholes };

  Cell cell;
  Index hidden;
  bool packed = false;  ///< A back end has laid `weights` out for its own kernel
  void infer(Inference& io) const;

  static void check_length(Index length, Index steps) {
    require(length >= 0 && length <= steps, "a sequence length is {}, but the input has {} steps",
            length, steps);
  }
};

/// Each head keeps a matrix from keys to values, which each position updates. It is float32.
struct LinearAttention final : Operator {
  enum Input { query, key, value, past, decay, beta };

  Index query_heads;
  Index key_heads;
  Index heads;  // Of the values and the state
  Index output_heads;
  float scale;
  bool decays;
  bool corrects;

  explicit LinearAttention(const Attributes& a);

  /// The state may have a precision of its own.
  static Vars upgrade(Expansion& io);
  void infer(Inference& io) const override;
};

}  // namespace skerry::ops
