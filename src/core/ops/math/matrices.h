#pragma once

// The primitives on matrices. Passes lower float32 products to faster operators.

#include "core/ops/table.h"

namespace skerry::ops {

struct MatMul final : Operator {
  /// Both operands as stacks of matrices: a vector becomes a row of `a`, or a column of `b`.
  static std::pair<Dims, Dims> as_matrices(const Operands& io) {
    Dims a = io.dims(0);
    Dims b = io.dims(1);
    require(!a.empty() && !b.empty(), "it cannot multiply a scalar");
    if (a.size() == 1) a.insert(a.begin(), 1);
    if (b.size() == 1) b.emplace_back(1);
    return {a, b};
  }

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

  void infer(Inference& io) const override {
    const Dims a = io.dims(0, 2);
    const Dims b = io.dims(1, 2);
    const Dim a_depth = a[transpose_a ? 0 : 1];
    const Dim b_depth = b[transpose_b ? 1 : 0];
    require(!a_depth.conflicts(b_depth), "the inner sizes {} and {} differ", a_depth, b_depth);
    io.set(0, io.common_dtype(0, 1), {a[transpose_a ? 1 : 0], b[transpose_b ? 0 : 1]});
  }

  Vars gradient(Backward& io) const override {
    const auto product = [](Var a, bool flip_a, Var b, bool flip_b) {
      return call(Op::Gemm, {a, b}, {{"transA", flip_a ? 1 : 0}, {"transB", flip_b ? 1 : 0}});
    };
    const Var g = io.gradient();
    return {
        transpose_a ? product(io[1], transpose_b, g, true) : product(g, false, io[1], !transpose_b),
        transpose_b ? product(g, true, io[0], transpose_a)
                    : product(io[0], !transpose_a, g, false)};
  }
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
  void infer(Inference& io) const override {
    io.set_dtype(0, float_dtype(io, 0, 0));
    const Dims& x = io.dims(0);
    require(x.size() >= 2 && !x.back().conflicts(x.end()[-2]),
            "the input should hold square matrices");
    io.set(0, io.dtype(0), Dims(x.begin(), x.end() - 2));
  }
};

}  // namespace skerry::ops
