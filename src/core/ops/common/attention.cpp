#include "core/ops/common/attention.h"

#include <algorithm>
#include <cmath>

namespace skerry::ops {

Var with_heads(Var x, Index heads) {
  require(x.rank() == 3, "expected the axes batch, sequence and hidden, but got {}", x.dims());
  const Index hidden = x.dims()[2].value();
  require(heads > 0 && hidden % heads == 0, "a hidden size of {} does not make {} heads", hidden,
          heads);
  return regroup(x, 2, 3, {heads, hidden / heads});
}

Var split_heads(Var x, Index heads) { return transpose(with_heads(x, heads), {0, 2, 1, 3}); }

Var merge_heads(Var x) {
  return regroup(transpose(x, {0, 2, 1, 3}), 2, 4, {(x.dims()[1] * x.dims()[3]).value()});
}

Var after_past(Var past, Var x) { return past ? concat({past, x}, 2) : x; }

Var mask_bias(Var allowed, Var like, double penalty) {
  return call(Op::Where, {allowed, scalar_like(like, 0), scalar_like(like, penalty)});
}

Var key_positions(Var keys) { return count_to(size_along(keys, 2)); }

Var query_positions(Var queries, Var offset) {
  return plus(unsqueeze(key_positions(queries), {1}), offset);
}

Var if_broadcasts(Var x, Var part, Var sizes, std::string_view what) {
  const Dims wanted = sizes.type().elements.value_or(Dims(sizes.dims()[0].value()));
  require_broadcasts_to(part.dims(), wanted, what);
  const auto fits = [](Dim size, Dim other) { return size == 1 || size == other; };
  if (std::equal(part.dims().rbegin(), part.dims().rend(), wanted.rbegin(), fits)) return x;
  return emit(CheckSizes{std::string(what), true}, {x, shape_of(part), sizes});
}

DotProductAttention::Stages DotProductAttention::build() const {
  for (const Var x : {queries, keys, values}) {
    require(x.rank() == 4 && !x.dims()[0].conflicts(queries.dims()[0]),
            "the queries, keys and values should have the same axes and batch");
  }
  // PyTorch's exporter leaves the number of query heads open.
  const Dim heads = queries.dims()[1];
  const Index shared = keys.dims()[1].value();
  require(shared > 0 && heads.value_or(shared) % shared == 0 && values.dims()[1].value() == shared,
          "{} heads of queries cannot share {} of keys and {} of values", heads, shared,
          values.dims()[1]);
  // The products and the sum below would broadcast a size of 1 on either side.
  Var checked = queries;
  for (const Var x : {keys, values}) {
    if (x.dims()[0] == queries.dims()[0]) continue;
    checked = emit(CheckSizes{x == keys ? "the batch of the keys" : "the batch of the values"},
                   {checked, shape_of(x, 0, 1), shape_of(queries, 0, 1)});
  }
  if (is_bias_given) {
    const Var scores = concat({shape_of(queries, 0, 3), shape_of(keys, 2, 3)}, 0);
    checked = if_broadcasts(checked, bias, scores, "the mask");
  }
  // Heads that share keys get an axis of their own, along which the keys broadcast.
  const auto grouped = [&](Var x) {
    if (heads == shared || x.rank() < 3) return x;
    const int axis = x.rank() - 3;
    if (x == checked && !heads.known()) {
      const Var groups = x.builder->ints({shared});
      return reshape_to(x, {shape_of(x, 0, 1), groups, call(Op::Div, {shape_of(x, 1, 2), groups}),
                            shape_of(x, 2)});
    }
    const Index size = x.dims()[axis].value();
    const bool is_by_query = x != keys && x != values && size > 1 && size == heads.value();
    return regroup(x, axis, axis + 1,
                   is_by_query || x == checked ? Ints{shared, size / shared} : Ints{size, 1});
  };
  const auto ungrouped = [&](Var x) {
    if (heads == shared) return x;
    if (heads.known()) return regroup(x, 1, 3, {heads.value()});
    return reshape_to(x, {shape_of(x, 0, 1), shape_of(queries, 1, 2), shape_of(x, 3)});
  };

  const double factor = scale ? *scale : 1 / std::sqrt(queries.dims()[3].value());
  const Var scaled =
      call(Op::MatMul, {grouped(checked), transpose_matrices(grouped(keys))}) * factor;
  const Var capped = cap > 0 ? call(Op::Tanh, {scaled / cap}) * cap : scaled;
  const Var biased = bias ? capped + grouped(bias) : capped;
  const Var logits = softmax_dtype == DType::undefined ? biased : cast(biased, softmax_dtype);
  const Var probabilities = cast(call(Op::Softmax, {logits}), queries.dtype());
  return {ungrouped(scaled), ungrouped(capped), ungrouped(biased), ungrouped(probabilities),
          ungrouped(call(Op::MatMul, {probabilities, grouped(values)}))};
}

void CheckSizes::infer(Inference& io) const {
  io.set_dtype(0, io.type(x).dtype);
  const Dims found = io.elements(sizes);
  const Dims expected = io.elements(wanted);
  if (broadcasts) require_broadcasts_to(found, expected, what);
  require(broadcasts || !conflict(found, expected), "{} is {}, but should be {}", what, found,
          expected);
  io.set(0, io.type(x));
}

}  // namespace skerry::ops
