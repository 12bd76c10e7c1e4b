#include "core/ops/lowered/products.h"

namespace skerry::ops {
namespace {

/// A view with that shape and those strides, as matrices that broadcast to `batch`.
MatrixBatch as_batch(const Shape& shape, const Shape& strides, const Shape& batch) {
  Shape all(batch.size() + 2);
  for (std::size_t i = 1; i <= shape.size(); ++i) {
    if (shape.end()[-i] != 1) all.end()[-i] = strides.end()[-i];
  }
  return {{all.begin(), all.end() - 2}, {all.end()[-2], all.back()}};
}

}  // namespace

MatrixBatch operand_matrices(const Shape& stored, const Ints& perm, const Shape& batch) {
  return as_batch(permuted(stored, perm), permuted(strides_of(stored), perm), batch);
}

MatrixBatch result_matrices(const Shape& shape, const Ints& perm, const Shape& batch) {
  Shape strides = strides_of(permuted(shape, perm));
  const Shape stored = strides;
  for (std::size_t i = 0; i < perm.size(); ++i) strides[perm[i]] = stored[i];
  return as_batch(shape, strides, batch);
}

}  // namespace skerry::ops
