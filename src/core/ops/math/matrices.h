#pragma once

// The primitives on matrices. Passes lower float32 products to faster operators.

#include "core/ops/table.h"

namespace skerry::ops {

struct MatMul final : Operator {
  /// Both operands as stacks of matrices: a vector becomes a row of `a`, or a column of `b`.
  static std::pair<Dims, Dims> as_matrices(const Operands& io);

  static Dims stack_of(const Dims& x) { return {x.begin(), x.end() - 2}; }

  void infer(Inference& io) const override;
  Vars gradient(Backward& io) const override;
};

/// A primitive, so that weights stored transposed are packed as they are, with no copy between.
struct Gemm final : Operator {
  bool transpose_a;
  bool transpose_b;

  explicit Gemm(const Attributes& a)
      : transpose_a(a.flag("transA")), transpose_b(a.flag("transB")) {}

  /// Leaves the bare product of two matrices; scales and the bias become operators of their own.
  static Vars upgrade(Expansion& io);
  void infer(Inference& io) const override;
  Vars gradient(Backward& io) const override;
};

/// Multiplies each row by the matrices that its indices choose, as a mixture of experts does.
struct GroupedMatMul final : Operator {
  bool transposed;

  explicit GroupedMatMul(const Attributes& a) : transposed(a.flag("transB")) {}

  /// Leaves the bare products, with int64 indices.
  static Vars upgrade(Expansion& io);
  void infer(Inference& io) const override;
};

struct Det final : Operator {
  void infer(Inference& io) const override;
};

}  // namespace skerry::ops
