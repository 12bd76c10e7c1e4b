// Operators that put their input on a canvas of zeros, whose size is given.

#include <algorithm>

#include "core/ops/common/expansions.h"
#include "core/ops/tensor/indexing.h"

namespace skerry::ops {
namespace {

Vars expand_center_crop_pad(Expansion& io) {
  const Attributes& a = io.node().attributes;
  const Ints listed = a.has("axes") ? a.ints("axes") : axes_between(0, io.rank(0));
  require_indices(io, 1);
  const Var axes = io.builder.ints(normalize_axes(listed, io.rank(0)));
  require(io.shape(1) == Shape{std::ssize(listed)}, "input 1 should list {} sizes", listed.size());
  const Var growth = cast(io[1], DType::i64) - call(Op::Gather, {shape_of(io[0]), axes});
  const Var before = growth / 2;
  return {call(Op::Pad, {io[0], concat({before, growth - before}, 0), {}, axes})};
}

}  // namespace

void Col2Im::infer(Inference& io) const {
  io.set_dtype(0, io.type(0).dtype);
  require_number(io.dtype(0));
  const Dims x = io.dims(0, 3);
  Dims y = sizes_in(io, 1);
  const Dims block = sizes_in(io, 2);
  require(y.size() == block.size(), "the image {} and the block {} should have equally many axes",
          y, block);
  for (const Dims& sizes : {y, block}) {
    for (const Dim size : sizes) element_count(Shape{size.value_or(0)});
  }
  const Dim taps = product(block);
  require(taps != 0 && x[1].value_or(0) % std::max<Index>(taps.value_or(1), 1) == 0,
          "{} rows do not make blocks of {}", x[1], block);
  const Dim blocks = product(window.output(y, block));
  require(!blocks.conflicts(x[2]), "the image has {} blocks, but the input has {}", blocks, x[2]);
  y.insert(y.begin(), {x[0], x[1] / taps});
  io.set(0, io.dtype(0), std::move(y));
}

void MaxUnpool::infer(Inference& io) const {
  io.set_dtype(0, element_type(io, 0));
  const int axes = static_cast<int>(window.kernel.size());
  window.check_rank(axes);
  Dims y = io.dims(0, axes + 2);
  io.set(0, io.type(0).dtype, Dims(axes + 2));
  require_dims(io, 1, y);
  require_dims(io, 2, {axes + 2});
  for (int axis = 0; axis < axes; ++axis) {
    const Index stride = window.strides.empty() ? 1 : window.strides[axis];
    const Index pads = window.pads.empty() ? 0 : window.pads[axis] + window.pads[axis + axes];
    y[axis + 2] = (y[axis + 2] - 1) * stride + window.kernel[axis] - pads;
  }
  io.set(0, io.type(0).dtype, io.has(2) ? sizes_in(io, 2) : y);
  require(io.dtype(1) == DType::i64, "the indices should be int64, but are {}", io.dtype(1));
}

Table canvases_table() {
  return {
      define<expand_center_crop_pad>("CenterCropPad", {2}, keeps_half),
      define<Col2Im>("Col2Im", {3}),
      define<MaxUnpool>("MaxUnpool", {2, 3}, keeps_half),
  };
}

}  // namespace skerry::ops
