#pragma once

// Float32 products of computed operands, which are batches of matrices. Each operand and the result
// may have a permutation: a Transpose that is read or written through strides instead of being
// made. An empty permutation leaves the axes as they are.

#include "core/base/geometry/matrix_batch.h"
#include "core/ops/lowered.h"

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

/// An operand of the shape `stored`, transposed by `perm`, as matrices that broadcast to `batch`.
MatrixBatch operand_matrices(const Shape& stored, const Ints& perm, const Shape& batch);

/// The same for a result of that `shape`, which is stored as its transposition by `perm`.
MatrixBatch result_matrices(const Shape& shape, const Ints& perm, const Shape& batch);

/// The dims of `a * b`.
inline Dims matmul_dims(const Dims& a, const Dims& b) {
  require(a.size() >= 2 && b.size() >= 2, "an operand has too few axes to be a matrix");
  require(!a.back().conflicts(b.end()[-2]), "the inner sizes {} and {} differ", a.back(),
          b.end()[-2]);
  Dims y = broadcast(Dims(a.begin(), a.end() - 2), Dims(b.begin(), b.end() - 2));
  y.insert(y.end(), {a.end()[-2], b.back()});
  return y;
}

/// `a * b`. Both have at least two axes.
struct BatchedMatMul {
  static constexpr std::string_view name = "MatMul";

  void infer(Inference& io) const {
    io.set(0, io.common_dtype(0, 1), permuted(result(io), perm_y));
  }

  /// The result's dims before `perm_y`.
  Dims result(const Operands& io) const {
    return matmul_dims(permuted(io.dims(0), perm_a), permuted(io.dims(1), perm_b));
  }

  Ints perm_a;
  Ints perm_b;
  Ints perm_y;
};

/// `softmax(scale * queries * keys + mask) * values`. The mask may be left out.
struct Attention {
  static constexpr std::string_view name = "Attention";
  enum Input { queries, keys, values, mask };

  /// Where the operands lie, as matrices. Without a mask, that has no strides.
  struct Layout {
    /// How many neighbours in the batch have the same keys and values.
    Index sharing_heads() const {
      return !batch.empty() && k.strides.back() == 0 && v.strides.back() == 0 ? batch.back() : 1;
    }

    Shape batch;
    Index queries;
    Index depth;
    Index keys;
    Index columns;
    MatrixBatch q, k, v, mask, y;
  };

  void infer(Inference& io) const;
  Layout layout(const Operands& io) const { return layout(io, io.shape(keys), io.shape(values)); }

  /// For keys and values that are the first rows of tensors with these shapes.
  Layout layout(const Operands& io, const Shape& stored_keys, const Shape& stored_values) const;

  /// The same as two products and a softmax.
  Var unfused(const Vars& inputs) const;

  BatchedMatMul scores;  ///< Without a `perm_y`
  Ints perm_v;
  float scale;      ///< Positive
  bool zeroes_nan;  ///< A row whose softmax is NaN, as when all of it is masked, gives zeros
  Ints perm_y;

  /// Above 1, the keys and values have four axes, and each head along their axis 1 stands for this
  /// many. No permutation moves that axis.
  Index repeats = 1;

 private:
  Dims repeated(const Operands& io, Input input) const;
  Dims weights(const Operands& io) const;
};

}  // namespace skerry::ops
