// Operators that join tensors along an axis, take one apart, or pad its ends.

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

std::vector<Pad::Margins> Pad::margins(const Operands& io) {
  const Dims pads = io.elements(1);
  const Ints axes = listed_axes(io, 3, io.has(3) ? io.size(3) : io.rank(0), io.rank(0));
  require(pads.size() == 2 * axes.size(), "there should be {} pads, but they are {}",
          2 * axes.size(), pads);
  for (const Dim pad : pads) {
    require(pad.value_or(0) >= -max_elements && pad.value_or(0) <= max_elements,
            "the pads {} are too large; the limit is {}", pads, max_elements);
  }
  std::vector<Margins> result(io.rank(0));
  for (std::size_t i = 0; i < axes.size(); ++i) {
    result[axes[i]] = {pads[i], pads[axes.size() + i]};
  }
  return result;
}

void Pad::infer(Inference& io) const {
  const DType dtype = element_type(io, 0);
  io.set_dtype(0, dtype);
  io.set(0, dtype, Dims(io.rank(0)));
  const std::vector<Margins> all = margins(io);
  Dims dims = io.dims(0);
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    const Dim size = dims[axis];
    const Margins m = all[axis];
    dims[axis] = size + m.before + m.after;
    if (!dims[axis].known()) continue;
    require(dims[axis].value() >= 0, "the pads {} and {} crop more than the {} of axis {}",
            m.before, m.after, size, axis);
    require(mode == Mode::constant || dims[axis] == 0 || kept(size.value(), m).count > 0,
            "axis {} has no elements to pad with; only the mode 'constant' needs none", axis);
  }
  io.set(0, dtype, std::move(dims));
  if (!has_fill(io)) return;
  require(io.size(2) == 1 && io.dtype(2) == io.dtype(0),
          "the value to pad with should be one {}, but is {}", dtype, to_string(io.type(2)));
}

Vars Pad::gradient(Backward& io) const {
  if (mode != Mode::constant) return gradient_of_picks(io);
  return {call(Op::Pad, {io.gradient(), 0.0 - io[1], {}, io[3]})};
}

Table joins_table() {
  return {
      define<Concat>("Concat", {1, any_number}, keeps_half | appends),
      define<Split>("Split", {1, 2}, keeps_half),
      define<Pad>("Pad", {2, 4}, keeps_half),
  };
}

}  // namespace skerry::ops
