#include "core/ops/lowered/products.h"

namespace skerry::ops {
namespace {

Dims product_dims(const Dims& a, const Dims& b) {
  require(a.size() >= 2 && b.size() >= 2, "an operand has too few axes to be a matrix");
  require(!a.back().conflicts(b.end()[-2]), "the inner sizes {} and {} differ", a.back(),
          b.end()[-2]);
  Dims y = broadcast(Dims(a.begin(), a.end() - 2), Dims(b.begin(), b.end() - 2));
  y.insert(y.end(), {a.end()[-2], b.back()});
  return y;
}

}  // namespace

Dims BatchedMatMul::result(const Operands& io) const {
  return product_dims(permuted(io.dims(0), perm_a), permuted(io.dims(1), perm_b));
}

void BatchedMatMul::infer(Inference& io) const {
  io.set(0, io.common_dtype(0, 1), permuted(result(io), perm_y));
}

Dims Attention::weights(const Operands& io) const {
  return io.has(mask) ? broadcast(scores.result(io), io.dims(mask)) : scores.result(io);
}

Dims Attention::result(const Operands& io) const {
  return product_dims(weights(io), permuted(io.dims(values), perm_v));
}

void Attention::infer(Inference& io) const {
  io.set(0, io.common_dtype(queries, mask), permuted(result(io), perm_y));
}

}  // namespace skerry::ops
