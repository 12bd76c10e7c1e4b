#pragma once

// What the attention operators share. Their operands are [batch, heads, positions, size].

#include "core/ops/common/expansions.h"
#include "core/ops/lowered.h"

namespace skerry::ops {

/// [batch, positions, heads * size] as [batch, positions, heads, size].
Var with_heads(Var x, Index heads);

/// From and to [batch, positions, heads * size].
Var split_heads(Var x, Index heads);
Var merge_heads(Var x);

/// `past` followed by `x`, or `x` if there is none.
Var after_past(Var past, Var x);

/// A bias with the element type of `like`: 0 where `allowed`, and else `penalty`.
Var mask_bias(Var allowed, Var like, double penalty);

/// The positions of `keys` as a row, and those of `queries`, counted from `offset`, as a column.
Var key_positions(Var keys);
Var query_positions(Var queries, Var offset);

/// `x`, after a check that `part` broadcasts to the shape that `sizes` lists. Open sizes are
/// checked when a shape is planned, because deferring the node would rewrite it at each step of a
/// decoder.
Var if_broadcasts(Var x, Var part, Var sizes, std::string_view what);

/// Scaled dot-product attention. Several heads of queries may share one of keys and values.
struct DotProductAttention {
  /// Each is [batch, heads, queries, keys], but for the output.
  struct Stages {
    Var scaled;
    Var capped;
    Var biased;
    Var probabilities;
    Var output;
  };

  Var queries;
  Var keys;
  Var values;
  Var bias;                    ///< May be none
  std::optional<float> scale;  ///< By default, one over the root of the size
  float cap = 0;               ///< If positive, each score becomes cap * tanh(score / cap)
  DType softmax_dtype = DType::undefined;
  bool is_bias_given = false;  ///< The bias comes from the model, so its shape must be checked

  Stages build() const;
};

/// Passes `x` on, once `sizes` are seen to equal `wanted`. The check is made while planning, and
/// costs a run nothing.
struct CheckSizes {
  static constexpr std::string_view name = "CheckSizes";
  static constexpr Traits traits = keeps_half;
  enum Input { x, sizes, wanted };

  std::string what;         ///< What the error calls the sizes
  bool broadcasts = false;  ///< It is enough that they broadcast to `wanted`
  void infer(Inference& io) const;
  Vars gradient(Backward& io) const { return {io.gradient()}; }
};

}  // namespace skerry::ops
