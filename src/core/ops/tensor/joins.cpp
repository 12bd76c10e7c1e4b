// Operators that join tensors along an axis, or take one apart.

#include "core/ops/common/gradients.h"
#include "core/ops/tensor/movement.h"

namespace skerry::ops {

void Concat::infer(Inference& io) const {
  int rank = -1;
  DType dtype = DType::undefined;
  for (int i = 0; i < io.inputs(); ++i) {
    if (element_type(io, i) != DType::undefined) dtype = io.dtype(i);
    if (rank < 0) rank = io.type(i).rank();
  }
  if (dtype != DType::undefined) io.set_dtype(0, io.common_dtype(0, io.inputs() - 1));
  if (rank < 0) return;
  const int along = normalize_axis(axis, rank);
  Dims result = io.dims(0, rank);
  for (int i = 1; i < io.inputs(); ++i) {
    const Dims part = io.dims(i, rank);
    for (int a = 0; a < rank; ++a) {
      if (a == along) continue;
      require(!result[a].conflicts(part[a]),
              "axis {} of input {} should be {} like the ones before it, but is {}", a, i,
              result[a], part[a]);
      if (part[a].known() || !(result[a].known() || result[a].is_symbol())) result[a] = part[a];
    }
    result[along] = result[along] + part[along];
  }
  io.set(0, dtype, result);
  if (dtype != DType::i64 || along != 0 || !is_trackable(result)) return;
  Dims elements;
  for (int i = 0; i < io.inputs(); ++i) {
    const Dims part = io.tracked(i) != nullptr ? *io.tracked(i) : Dims(io.size(i));
    elements.insert(elements.end(), part.begin(), part.end());
  }
  io.track(std::move(elements));
}

Vars Concat::gradient(Backward& io) const {
  const int along = normalize_axis(axis, io.rank(0));
  Vars sizes;
  for (int i = 0; i < io.inputs(); ++i) sizes.push_back(shape_of(io[i], along, along + 1));
  return io.builder.add(Op::Split, {io.gradient(), concat(sizes, 0)}, {{"axis", along}},
                        io.inputs());
}

Dims Split::sizes(const Operands& io, Dim whole) const {
  const int parts = io.outputs();
  require(parts > 0, "it has no outputs");
  require(count.value_or(parts) == parts, "'num_outputs' is {}, but it has {} outputs",
          count.value_or(0), parts);
  if (io.has(1) && io.size(1) > 0) {
    require(io.size(1) == parts, "input 1 should list {} sizes, but lists {}", parts, io.size(1));
    Dims given = parts <= max_tracked_elements ? io.elements(1) : to_dims(io.ints(1));
    Dim total = 0;
    for (const Dim size : given) {
      require(size.value_or(0) >= 0, "the sizes should not be negative, but are {}", given);
      total = total + size;
    }
    require(!total.conflicts(whole), "the sizes {} should add up to {}", given, whole);
    return given;
  }
  if (!whole.known()) return Dims(parts, parts == 1 ? whole : Dim());
  const Index each = divide_up(whole.value(), parts);
  const Index last = whole.value() - each * (parts - 1);
  require(count ? last >= 0 : last == each, "cannot split {} into {} equal parts", whole, parts);
  Dims result(parts, each);
  result.back() = last;
  return result;
}

void Split::infer(Inference& io) const {
  const DType dtype = element_type(io, 0);
  for (int i = 0; i < io.outputs(); ++i) io.set_dtype(i, dtype);
  const int along = normalize_axis(axis, io.rank(0));
  Dims dims = io.dims(0);
  dims[along] = Dim();
  for (int i = 0; i < io.outputs(); ++i) io.set(i, dtype, dims);

  const Dims lengths = sizes(io, io.dims(0)[along]);
  Index first = 0;
  for (int i = 0; i < io.outputs(); first += lengths[i++].value_or(0)) {
    dims[along] = lengths[i];
    Type type{dtype, dims};
    if (io.tracked(0) != nullptr && all_known(lengths)) {
      const auto [shape, from] = part_along(io.shape(0), along, first, lengths[i].value());
      type.elements = pick_elements(*io.tracked(0), shape, from);
    }
    io.set(i, std::move(type));
  }
}

Vars Split::gradient(Backward& io) const {
  Vars parts;
  for (int i = 0; i < io.outputs(); ++i)
    parts.push_back(io.gradient(i) ? io.gradient(i) : zero_gradient(io.output(i)));
  return {concat(parts, axis)};
}

Table joins_table() {
  return {
      define<Concat>("Concat", {1, any_number}, keeps_half),
      define<Split>("Split", {1, 2}, keeps_half),
  };
}

}  // namespace skerry::ops
