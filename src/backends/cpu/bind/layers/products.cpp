// The kernels of products of computed operands.

#include "core/ops/lowered/products.h"

#include "backends/cpu/attention/attention.h"
#include "backends/cpu/bind/binders.h"
#include "backends/cpu/gemm/batched_gemm.h"

namespace skerry::cpu {
namespace {

MatrixBatch input_batch(const Binding& io, int i, const Ints& perm, const Shape& batch) {
  return ops::operand_matrices(io.shape(i), perm, batch);
}

Kernel bind_matmul(const ops::BatchedMatMul& op, Binding& io) {
  if (io.out_size() == 0) return {};
  const Shape y = to_shape(op.result(io));
  const Shape batch(y.begin(), y.end() - 2);
  const Index depth = io.dims(0).back().value();
  const BatchedGemm product(
      io.kernels(),
      {batch, y.end()[-2], depth, y.back(), input_batch(io, 0, op.perm_a, batch),
       input_batch(io, 1, op.perm_b, batch), ops::result_matrices(y, op.perm_y, batch)},
      io.threads());
  io.scratch(product.scratch_bytes());
  io.describe("gemm", (Dim(io.out_size()) * depth).value());
  return [product](const Frame& f) {
    product.run(f.pool, f.in<float>(0), f.in<float>(1), f.out<float>(), f.scratch());
  };
}

Kernel bind_attention(const ops::Attention& op, Binding& io) {
  using enum ops::Attention::Input;
  const ops::Attention::Layout p = op.layout(io, io.stored_shape(keys), io.stored_shape(values));
  if (io.out_size() == 0) return {};
  const auto attention = std::make_shared<Attention>(io.kernels(), op, p, io.threads());
  io.scratch(attention->scratch_bytes());
  io.describe("attention",
              (Dim(io.out_size() / p.columns) * p.keys * (p.depth + p.columns)).value());
  return [attention](const Frame& f) {
    attention->run(f.pool,
                   {f.in<float>(queries), f.in<float>(keys), f.in<float>(values), f.in<float>(mask),
                    f.out<float>()},
                   f.scratch());
  };
}

}  // namespace

Binders batched_product_binders() {
  return {binder<ops::BatchedMatMul, bind_matmul>(), binder<ops::Attention, bind_attention>()};
}

}  // namespace skerry::cpu
