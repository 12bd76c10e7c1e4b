#include "core/ops/lowered/products.h"

#include "core/ops/common/expansions.h"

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

Dims Attention::repeated(const Operands& io, Input input) const {
  Dims dims = permuted(io.dims(input), input == keys ? scores.perm_b : perm_v);
  if (repeats > 1) dims[1] = dims[1] * repeats;
  return dims;
}

Dims Attention::weights(const Operands& io) const {
  const Dims dims = matmul_dims(permuted(io.dims(queries), scores.perm_a), repeated(io, keys));
  return io.has(mask) ? broadcast(dims, io.dims(mask)) : dims;
}

void Attention::infer(Inference& io) const {
  io.set(0, io.common_dtype(queries, mask),
         permuted(matmul_dims(weights(io), repeated(io, values)), perm_y));
}

Attention::Layout Attention::layout(const Operands& io, const Shape& stored_keys,
                                    const Shape& stored_values) const {
  const Shape y = to_shape(matmul_dims(weights(io), repeated(io, values)));
  Shape batch(y.begin(), y.end() - 2);
  const auto cached = [&](Input input, const Shape& stored, const Ints& perm) {
    return as_batch(permuted(io.shape(input), perm), permuted(strides_of(stored), perm), batch);
  };
  Layout p = {batch,
              y.end()[-2],
              permuted(io.shape(queries), scores.perm_a).back(),
              weights(io).back().value(),
              y.back(),
              operand_matrices(io.shape(queries), scores.perm_a, batch),
              cached(keys, stored_keys, scores.perm_b),
              cached(values, stored_values, perm_v),
              io.has(mask) ? operand_matrices(io.shape(mask), {}, batch) : MatrixBatch(),
              result_matrices(y, perm_y, batch)};
  if (repeats == 1) return p;
  // The heads become two axes, and the keys and values broadcast along the second.
  p.batch.back() /= repeats;
  p.batch.push_back(repeats);
  for (MatrixBatch* x : {&p.k, &p.v}) x->strides.push_back(0);
  for (MatrixBatch* x : {&p.q, &p.mask, &p.y}) {
    if (x->strides.empty()) continue;
    x->strides.push_back(x->strides.back());
    x->strides.end()[-2] *= repeats;
  }
  return p;
}

Var Attention::unfused(const Vars& inputs) const {
  const auto in = [&](std::size_t i) { return i < inputs.size() ? inputs[i] : Var(); };
  const auto with_all_heads = [&](Var x) {
    if (repeats == 1) return x;
    Ints heads(x.dims()[1].value() * repeats);
    for (Index i = 0; i < std::ssize(heads); ++i) heads[i] = i / repeats;
    return call(Op::Gather, {x, x.builder->ints(heads)}, {{"axis", 1}});
  };
  const Var products = emit(scores, {in(queries), with_all_heads(in(keys))});
  Var shares = call(Op::Softmax, {plus(products * scale, in(mask))}, {{"axis", -1}});
  if (zeroes_nan)
    shares = call(Op::Where, {call(Op::Equal, {shares, shares}), shares, scalar_like(shares, 0)});
  return emit(BatchedMatMul{.perm_b = perm_v, .perm_y = perm_y},
              {shares, with_all_heads(in(values))});
}

}  // namespace skerry::ops
