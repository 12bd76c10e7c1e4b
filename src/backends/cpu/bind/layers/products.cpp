// The kernels of products of computed operands.

#include "core/ops/lowered/products.h"

#include "backends/cpu/attention/attention.h"
#include "backends/cpu/bind/binders.h"

namespace skerry::cpu {
namespace {

using ops::permuted;

/// A view with that shape and those strides, as matrices that broadcast to `stack`.
MatrixStack as_stack(const Shape& shape, const Shape& strides, const Shape& stack) {
  Shape all(stack.size() + 2);
  for (std::size_t i = 1; i <= shape.size(); ++i) {
    if (shape.end()[-i] != 1) all.end()[-i] = strides.end()[-i];
  }
  return {{all.begin(), all.end() - 2}, {all.end()[-2], all.back()}};
}

MatrixStack input_stack(const Binding& io, int i, const Ints& perm, const Shape& stack) {
  const Shape stored = io.shape(i);
  return as_stack(permuted(stored, perm), permuted(strides_of(stored), perm), stack);
}

/// The output is stored as the transposition by `perm` of a result of that `shape`.
MatrixStack output_stack(const Shape& shape, const Ints& perm, const Shape& stack) {
  Shape strides = strides_of(permuted(shape, perm));
  const Shape stored = strides;
  for (std::size_t i = 0; i < perm.size(); ++i) strides[perm[i]] = stored[i];
  return as_stack(shape, strides, stack);
}

Kernel bind_matmul(const ops::StackedMatMul& op, Binding& io) {
  if (io.out_size() == 0) return {};
  const Shape y = to_shape(op.result(io));
  const Shape stack(y.begin(), y.end() - 2);
  const Index depth = io.dims(0).back().value();
  const StackedProduct product(
      io.kernels(),
      {stack, y.end()[-2], depth, y.back(), input_stack(io, 0, op.perm_a, stack),
       input_stack(io, 1, op.perm_b, stack), output_stack(y, op.perm_y, stack)},
      io.threads());
  io.scratch(product.scratch_bytes());
  io.describe("gemm", (Dim(io.out_size()) * depth).value());
  return [product](const Frame& f) {
    product.run(f.pool, f.in<float>(0), f.in<float>(1), f.out<float>(), f.scratch());
  };
}

Kernel bind_attention(const ops::Attention& op, Binding& io) {
  using enum ops::Attention::Input;
  if (io.out_size() == 0) return {};
  const Shape y = to_shape(op.result(io));
  const Shape stack(y.begin(), y.end() - 2);
  const Index depth = io.dims(queries).back().value();
  const Index length = op.weights(io).back().value();
  const auto attention = std::make_shared<Attention>(
      io.kernels(),
      Attention::Problem{stack, y.end()[-2], depth, length, y.back(), op.scale,
                         input_stack(io, queries, op.scores.perm_a, stack),
                         input_stack(io, keys, op.scores.perm_b, stack),
                         input_stack(io, values, op.perm_v, stack),
                         io.has(mask) ? input_stack(io, mask, {}, stack) : MatrixStack(),
                         output_stack(y, op.perm_y, stack), op.zeroes_nan},
      io.threads());
  io.scratch(attention->scratch_bytes());
  io.describe("attention", (Dim(io.out_size() / y.back()) * length * (depth + y.back())).value());
  return [attention](const Frame& f) {
    attention->run(f.pool,
                   {f.in<float>(queries), f.in<float>(keys), f.in<float>(values), f.in<float>(mask),
                    f.out<float>()},
                   f.scratch());
  };
}

}  // namespace

Binders stacked_product_binders() {
  return {binder<ops::StackedMatMul, bind_matmul>(), binder<ops::Attention, bind_attention>()};
}

}  // namespace skerry::cpu
