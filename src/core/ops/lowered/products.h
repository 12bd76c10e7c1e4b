#pragma once

// Float32 products of computed operands, which are batches of matrices. Each operand and the result
// may have a permutation: a Transpose that is read or written through strides instead of being
// made. An empty permutation leaves the axes as they are.

#include "core/ops/lowered/lowered.h"

namespace skerry::ops {

/// `values` in the order of `perm`.
template <class List>
List permuted(const List& values, const Ints& perm) {
  require(perm.empty() || perm.size() == values.size(),
          "an operand has {} axes, but is transposed as if it had {}", values.size(), perm.size());
  List result = values;
  for (std::size_t i = 0; i < perm.size(); ++i) result[i] = values[perm[i]];
  return result;
}

/// `a * b`. Both have at least two axes.
struct BatchedMatMul {
  static constexpr std::string_view name = "MatMul";

  void infer(Inference& io) const;

  /// The result's dims before `perm_y`.
  Dims result(const Operands& io) const;

  Ints perm_a;
  Ints perm_b;
  Ints perm_y;
};

/// `softmax(scale * queries * keys + mask) * values`. The mask may be left out.
struct Attention {
  static constexpr std::string_view name = "Attention";
  enum Input { queries, keys, values, mask };

  void infer(Inference& io) const;

  /// The dims of the softmax.
  Dims weights(const Operands& io) const;

  /// The result's dims before `perm_y`.
  Dims result(const Operands& io) const;

  BatchedMatMul scores;  ///< Without a `perm_y`
  Ints perm_v;
  float scale;      ///< Positive
  bool zeroes_nan;  ///< A row whose softmax is NaN, as when all of it is masked, gives zeros
  Ints perm_y;
};

}  // namespace skerry::ops
