// Padding and cropping at the ends of axes.

#include <algorithm>

#include "core/ops/common/gradients.h"
#include "core/ops/tensor/movement.h"

namespace skerry::ops {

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

Pad::Kept Pad::kept(Index size, Margins m) {
  const Index start = std::max<Index>(-m.before.value(), 0);
  const Index count = size - start + std::min<Index>(m.after.value(), 0);
  return {start, count, m.before.value() + start};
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

Table padding_table() { return {define<Pad>("Pad", {2, 4}, keeps_half)}; }

}  // namespace skerry::ops
