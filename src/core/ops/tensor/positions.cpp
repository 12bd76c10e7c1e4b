// Operators that put elements in place by a rule: diagonals, one-hot codes, steps in time and
// windows.

#include <algorithm>

#include "core/base/convert.h"
#include "core/ops/common/expansions.h"
#include "core/ops/tensor/indexing.h"

namespace skerry::ops {
namespace {

Vars expand_eye_like(Expansion& io) {
  const Attributes& a = io.attributes;
  require(io.rank(0) == 2, "the input should have 2 axes");
  const DType dtype = a.has("dtype") ? dtype_from_onnx(a.integer("dtype")) : io.dtype(0);
  const Var k = io.builder.ints({a.integer("k", 0)});
  const Var ones = call(Op::ConstantOfShape, {shape_of(io[0])},
                        {{"value", scalar_tensor(1, dtype).reshaped({1})}});
  return {call(Op::Trilu, {call(Op::Trilu, {ones, k}), k}, {{"upper", 0}})};
}

Vars expand_center_crop_pad(Expansion& io) {
  const Attributes& a = io.attributes;
  const Ints listed = a.has("axes") ? a.ints("axes") : axes_between(0, io.rank(0));
  require_indices(io, 1);
  const Var axes = io.builder.ints(normalize_axes(listed, io.rank(0)));
  require(io.shape(1) == Shape{std::ssize(listed)}, "input 1 should list {} sizes", listed.size());
  const Var growth = cast(io[1], DType::i64) - call(Op::Gather, {shape_of(io[0]), axes});
  const Var before = growth / 2;
  return {call(Op::Pad, {io[0], concat({before, growth - before}, 0), {}, axes})};
}

}  // namespace

Dim OneHot::depth(const Operands& io) {
  if (!is_float(io.dtype(1))) return count_in(io, 1);
  if (io.find_value(1) == nullptr) return {};
  const double depth = io.real(1);
  require(depth >= 0, "the depth should not be negative, but is {}", depth);
  return numeric_cast<Index>(depth);
}

void TensorScatter::infer(Inference& io) const {
  element_type(io, 0);
  io.set_like(0, 0);
  io.common_dtype(0, 1);
  require_indices(io, 2);
  const int along = normalize_axis(axis, io.rank(0));
  require(along > 0, "the axis should not be the batch's");
  Dims update = io.dims(0);
  update[along] = io.dims(1, io.rank(0))[along];
  require_dims(io, 1, update);
  require_dims(io, 2, {update[0]});
  require(update[along].value() <= io.dims(0)[along].value(),
          "the update is longer than the cache");
}

void Col2Im::infer(Inference& io) const {
  io.set_dtype(0, io.type(0).dtype);
  require_number(io.dtype(0));
  const Dims x = io.dims(0, 3);
  Dims y = sizes_in(io, 1);
  const Dims block = sizes_in(io, 2);
  require(y.size() == block.size(), "the image {} and the block {} should have equally many axes",
          y, block);
  for (const Dims& sizes : {y, block}) {
    for (const Dim size : sizes) element_count(Shape{size.value_or(0)});  // Throws if it is huge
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

Table positions_table() {
  return {
      define<Trilu>("Trilu", {1, 2}, keeps_half),
      define<expand_eye_like>("EyeLike", {1}, keeps_half),
      define<OneHot>("OneHot", {3}, keeps_half),
      define<ReverseSequence>("ReverseSequence", {2}, keeps_half),
      define<TensorScatter>("TensorScatter", {2, 3}, keeps_half),
      define<expand_center_crop_pad>("CenterCropPad", {2}, keeps_half),
      define<Col2Im>("Col2Im", {3}),
      define<MaxUnpool>("MaxUnpool", {2, 3}, keeps_half),
  };
}

}  // namespace skerry::ops
