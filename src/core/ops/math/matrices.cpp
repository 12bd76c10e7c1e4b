// Matrix products and determinants.

#include <cmath>

#include "core/ops/common/gradients.h"
#include "core/ops/math/matrices.h"

namespace skerry::ops {

void MatMul::infer(Inference& io) const {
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

Vars MatMul::gradient(Backward& io) const {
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

Vars Gemm::upgrade(Expansion& io) {
  const Attributes& a = io.attributes;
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

Vars GroupedMatMul::upgrade(Expansion& io) {
  require(is_integer(io.dtype(2)), "the groups' indices should be integers");
  if (!io.has(3) && io.dtype(2) == DType::i64) return {};
  const DType dtype = io.common_dtype(0, 1);
  const Var y =
      call(Op::GroupedMatMul, {widen(io[0]), widen(io[1]), cast(io[2], DType::i64)}, io.attributes);
  if (!io.has(3)) return {cast(y, dtype)};
  require(io.matches(io.dims(3), {io.dims(1, 3)[0], y.dims()[2]}),
          "the bias should have a row for each group");
  return {cast(y + call(Op::Gather, {widen(io[3]), io[2]}), dtype)};
}

void GroupedMatMul::infer(Inference& io) const {
  const Dims x = io.dims(0, 2);
  const Dims w = io.dims(1, 3);
  const Dims groups = io.dims(2, 2);
  require(!x[1].conflicts(w[transposed ? 2 : 1]), "the inner sizes {} and {} differ", x[1],
          w[transposed ? 2 : 1]);
  require(!x[0].conflicts(groups[0]), "the indices should have a row for each of the input");
  visit_float(io.common_dtype(0, 1), [](auto) {});
  io.set(0, io.common_dtype(0, 1), {x[0], groups[1], w[transposed ? 1 : 2]});
}

Table matrices_table() {
  return {
      define<MatMul>("MatMul", {2}),
      define<Gemm>("Gemm", {2, 3}),
      define<GroupedMatMul>("GroupedMatMul", {3, 4}),
      define<Det>("Det", {1}),
  };
}

}  // namespace skerry::ops
