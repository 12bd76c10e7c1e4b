// Operators that read or write the elements that a tensor of indices names.

#include <algorithm>
#include <utility>

#include "core/ops/common/gradients.h"
#include "core/ops/tensor/indexing.h"

namespace skerry::ops {
namespace {

using Merge = Scatter::Merge;

Merge merge_of(const Attributes& a) {
  return Merge(a.choice("reduction", {"none", "add", "mul", "max", "min", "mean"}));
}

}  // namespace

Dims Indexed::selected(const Operands& io) const {
  const Dims& data = io.dims(0);
  if (by == By::element) {
    Dims indices = io.dims(1, io.rank(0));
    const int along = normalize_axis(axis, io.rank(0));
    for (int i = 0; i < io.rank(0); ++i) {
      require(i == along || indices[i].value_or(0) <= data[i].value_or(max_elements),
              "the indices are larger than the data along axis {}", i);
    }
    return indices;
  }
  Dims result = io.dims(1);
  require(batch_axes >= 0 && batch_axes < std::min(io.rank(0), io.rank(1)),
          "the data and the indices should each have more axes than the {} of the batch",
          batch_axes);
  for (int i = 0; i < batch_axes; ++i)
    require(!data[i].conflicts(result[i]), "the data and the indices differ in batch axis {}", i);
  const Index length = result.back().value();
  require(batch_axes + length <= io.rank(0), "tuples of {} indices are too long for the data",
          length);
  result.pop_back();
  result.insert(result.end(), data.begin() + batch_axes + length, data.end());
  return result;
}

Indexed::Runs Indexed::runs(const Operands& io) const {
  const Shape data = io.shape(0);
  Runs result = {io.shape(1), strides_of(data)};
  const int first = by == By::tuple ? batch_axes : normalize_axis(axis, io.rank(0));
  const int end = first + (by == By::tuple ? result.items.back() : 1);
  for (int i = first; i < end; ++i)
    result.tuple.emplace_back(data[i], std::exchange(result.strides[i], 0));
  if (by != By::tuple) return result;
  result.length = element_count(data, end, io.rank(0));
  result.items.pop_back();
  // Of an item's own position, only the batch counts.
  result.strides.resize(first);
  result.strides.resize(result.items.size());
  return result;
}

Vars IndexedGather::gradient(Backward& io) const { return gradient_of_picks(io); }

Scatter::Scatter(const Attributes& a, By by) : Indexed(a, by), merge(merge_of(a)) {}

Vars Scatter::upgrade(Expansion& io) {
  const Node& node = io.node();
  if (merge_of(node.attributes) == Merge::none || !is_half(io.common_dtype(0, 0))) return {};
  const Vars wide = {cast(io[0], DType::f32), io[1], cast(io[2], DType::f32)};
  return {cast(call(node.op, wide, node.attributes), io.dtype(0))};
}

void Scatter::infer(Inference& io) const {
  element_type(io, 0);
  io.set_like(0, 0);
  require_indices(io, 1);
  require_dims(io, 2, selected(io));
  const DType dtype = io.dtype(0);
  require(io.dtype(2) == dtype, "the updates should be {}, but are {}", dtype, io.dtype(2));
  if (merge == Merge::mean || (merge != Merge::none && dtype != DType::boolean))
    require_number(dtype);
}

Vars Scatter::gradient(Backward& io) const {
  if (merge == Merge::mul || batch_axes != 0) return Operator::gradient(io);
  const Var g = io.gradient();
  const bool by_tuple = by == By::tuple;
  const Attributes along = by_tuple ? Attributes() : Attributes{{"axis", axis}};
  const auto at_updates = [&](Var v) {
    return call(by_tuple ? Op::GatherND : Op::GatherElements, {v, io[1]}, along);
  };
  const auto scatter = [&](Var data, Var updates, std::string_view reduction) {
    Attributes a = along;
    a.set({"reduction", reduction});
    return call(by_tuple ? Op::ScatterND : Op::ScatterElements, {data, io[1], updates}, a);
  };
  if (merge == Merge::add) return {g, {}, at_updates(g)};
  if (merge == Merge::none) {
    // Of several updates to one element, only the last has a gradient.
    const Var numbers = reshape_like(count_to(call(Op::Size, {io[2]})), io[2]);
    const Var none = io.builder.scalar(-1, DType::i64);
    const Var last = scatter(call(Op::Expand, {none, shape_of(g)}), numbers, "none");
    return {masked(g, call(Op::Equal, {last, none})),
            {},
            masked(at_updates(g), call(Op::Equal, {at_updates(last), numbers}))};
  }
  // All terms of a mean share its gradient, and so do those that tie for an extreme.
  const auto counts = [&](Var term, Var result) {
    return merge == Merge::mean ? call(Op::Expand, {scalar_like(g, 1), shape_of(term)})
                                : cast(call(Op::Equal, {term, result}), g.dtype());
  };
  const Var of_data = counts(io[0], io.output());
  const Var of_updates = counts(io[2], at_updates(io.output()));
  const Var share = g / scatter(of_data, of_updates, "add");
  return {share * of_data, {}, at_updates(share) * of_updates};
}

Table indexing_table() {
  return {
      define<IndexedGather, Indexed::By::element>("GatherElements", {2}, keeps_half),
      define<IndexedGather, Indexed::By::tuple>("GatherND", {2}, keeps_half),
      define<Scatter, Indexed::By::element>("Scatter", {3}, keeps_half),
      define<Scatter, Indexed::By::element>("ScatterElements", {3}, keeps_half),
      define<Scatter, Indexed::By::tuple>("ScatterND", {3}, keeps_half),
  };
}

}  // namespace skerry::ops
