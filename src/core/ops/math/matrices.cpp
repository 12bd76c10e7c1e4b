// Matrix products. Float32 is lowered to the operators of layers.cpp and stacked_layers.cpp.

#include "backends/cpu/plain/plain.h"
#include "backends/cpu/schedule/strided_loop.h"
#include "core/base/convert.h"
#include "core/ops/common/gradients.h"

namespace skerry::ops {
namespace {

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

  void infer(Inference& io) const override {
    const DType dtype = io.common_dtype(0, 1);
    io.set_dtype(0, dtype);
    const auto [a, b] = as_matrices(io);
    require(!a.back().conflicts(b.end()[-2]), "the inner sizes {} and {} differ", a.back(),
            b.end()[-2]);
    Dims y = broadcast(stack_of(a), stack_of(b));
    if (io.rank(0) > 1) y.push_back(a.end()[-2]);
    if (io.rank(1) > 1) y.push_back(b.back());
    io.set(0, dtype, std::move(y));
  }

  Kernel prepare(Binding& io) const override {
    const auto [a, b] = as_matrices(io);
    const Shape stack = to_shape(broadcast(stack_of(a), stack_of(b)));
    const auto strides = [&](const Dims& x) {
      return broadcast_strides(to_shape(stack_of(x)), stack);
    };
    const Index m = a.end()[-2].value();
    const Index k = a.back().value();
    const Index n = b.back().value();
    io.describe("plain", (Dim(io.out_size()) * k).value());
    return [=, dtype = io.dtype(0),
            loop = cpu::StridedLoop(stack, {strides(a), strides(b), strides_of(stack)})](
               const Frame& f) {
      const auto multiply = [&](const cpu::StridedLoop::Block& block) {
        for (Index i = 0; i < block.rows * block.columns; ++i) {
          const auto at = [&](int x, Index size) {
            const Index matrix = block.start[x] + i / block.columns * block.stride[x] +
                                 i % block.columns * block.step[x];
            return matrix * size * size_of(dtype);
          };
          cpu::plain_matmul(f.pool, dtype, m, k, n, f.in(0) + at(0, m * k), {k, 1},
                            f.in(1) + at(1, k * n), {n, 1}, f.out() + at(2, m * n));
        }
      };
      loop.run(f.pool, multiply);
    };
  }

  Vars gradient(Backward& io) const override {
    const Var a = io.rank(0) == 1 ? unsqueeze(io[0], {0}) : io[0];
    const Var b = io.rank(1) == 1 ? unsqueeze(io[1], {1}) : io[1];
    Var g = io.rank(1) == 1 ? unsqueeze(io.gradient(), {-1}) : io.gradient();
    if (io.rank(0) == 1) g = unsqueeze(g, {-2});
    const auto rows = [](Var x) { return call(Op::Flatten, {x}, {{"axis", x.rank() - 1}}); };
    // A matrix of weights sums over the whole stack in one product.
    if (b.rank() == 2) {
      return {reshape_like(call(Op::Gemm, {rows(g), b}, {{"transB", 1}}), io[0]),
              reshape_like(call(Op::Gemm, {rows(a), rows(g)}, {{"transA", 1}}), io[1])};
    }
    return {reshape_like(sum_to(call(Op::MatMul, {g, transpose_matrices(b)}), a), io[0]),
            sum_to(call(Op::MatMul, {transpose_matrices(a), g}), b)};
  }
};

/// A primitive, so that weights stored transposed are packed as they are, with no copy between.
struct Gemm final : Operator {
  bool transpose_a;
  bool transpose_b;

  explicit Gemm(const Attributes& a)
      : transpose_a(a.flag("transA")), transpose_b(a.flag("transB")) {}

  /// Leaves the bare product of two matrices; scales and the bias become operators of their own.
  static Vars upgrade(Expansion& io) {
    const Attributes& a = io.node().attributes;
    const float alpha = a.real("alpha", 1);
    const float beta = a.real("beta", 1);
    const bool is_matrix = io.node().opset < 29 || io.rank(0) == 2;
    if (is_matrix) io.dims(0, 2);
    if (!io.has(2) && alpha == 1 && is_matrix) return {};
    const DType dtype = io.common_dtype(0, 2);
    const bool whole = is_float(dtype) || (alpha == std::floor(alpha) && beta == std::floor(beta));
    const auto scaled = [&](Var x, float factor) {
      if (!whole) x = cast(x, DType::f64);
      return factor == 1 ? x : x * factor;
    };
    const auto operand = [&](int i, std::string_view flag) {
      return a.flag(flag) ? transpose_matrices(widen(io[i])) : widen(io[i]);
    };
    io.dims(1, 2);
    const Var product =
        is_matrix ? call(Op::Gemm, {widen(io[0]), widen(io[1])},
                         {{"transA", a.integer("transA", 0)}, {"transB", a.integer("transB", 0)}})
                  : call(Op::MatMul, {operand(0, "transA"), operand(1, "transB")});
    if (io.has(2) && io.type(2).dims)
      require_broadcasts_to(io, io.dims(2), product.dims(), "the bias");
    const Var y = scaled(product, alpha);
    return {cast(io.has(2) && beta != 0 ? y + scaled(widen(io[2]), beta) : y, dtype)};
  }

  void infer(Inference& io) const override {
    const Dims a = io.dims(0, 2);
    const Dims b = io.dims(1, 2);
    const Dim a_depth = a[transpose_a ? 0 : 1];
    const Dim b_depth = b[transpose_b ? 1 : 0];
    require(!a_depth.conflicts(b_depth), "the inner sizes {} and {} differ", a_depth, b_depth);
    io.set(0, io.common_dtype(0, 1), {a[transpose_a ? 1 : 0], b[transpose_b ? 0 : 1]});
  }

  Kernel prepare(Binding& io) const override {
    using Strides = MatrixStrides;
    const Index m = io.out_shape()[0];
    const Index n = io.out_shape()[1];
    const Index k = io.shape(0)[transpose_a ? 0 : 1];
    io.describe("plain", (Dim(m * n) * k).value());
    return [=, this, dtype = io.dtype(0)](const Frame& f) {
      cpu::plain_matmul(f.pool, dtype, m, k, n, f.in(0),
                        transpose_a ? Strides{1, m} : Strides{k, 1}, f.in(1),
                        transpose_b ? Strides{1, k} : Strides{n, 1}, f.out());
    };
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

}  // namespace

Table matrices_table() {
  return {
      define<MatMul>("MatMul", {2}),
      define<Gemm>("Gemm", {2, 3}),
  };
}

}  // namespace skerry::ops
