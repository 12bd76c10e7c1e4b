// Operators that put elements in place by a rule: diagonals, one-hot codes and steps in time.

#include <algorithm>

#include "core/base/convert.h"
#include "core/ops/tensor/indexing.h"

namespace skerry::ops {
namespace {

Vars expand_eye_like(Expansion& io) {
  const Attributes& a = io.node().attributes;
  require(io.rank(0) == 2, "the input should have 2 axes");
  const DType dtype = a.has("dtype") ? dtype_from_onnx(a.integer("dtype")) : io.dtype(0);
  const Var k = io.builder.ints({a.integer("k", 0)});
  const Var ones = call(Op::ConstantOfShape, {shape_of(io[0])},
                        {{"value", scalar_tensor(1, dtype).reshaped({1})}});
  return {call(Op::Trilu, {call(Op::Trilu, {ones, k}), k}, {{"upper", 0}})};
}

}  // namespace

void Trilu::infer(Inference& io) const {
  element_type(io, 0);
  io.set_like(0, 0);
  require_indices(io, 1);
  require_one(io, 1);
  require(io.rank(0) >= 2, "the input should have at least 2 axes");
}

Vars Trilu::gradient(Backward& io) const {
  return {call(Op::Trilu, {io.gradient(), io[1]}, io.node().attributes)};
}

Dim OneHot::depth(const Operands& io) {
  if (!is_float(io.dtype(1))) return count_in(io, 1);
  if (io.find_value(1) == nullptr) return {};
  const double depth = io.real(1);
  require(depth >= 0, "the depth should not be negative, but is {}", depth);
  return numeric_cast<Index>(depth);
}

void OneHot::infer(Inference& io) const {
  io.set_dtype(0, element_type(io, 2));
  require_dims(io, 2, {2});
  require(is_float(io.dtype(0)) || is_integer(io.dtype(0)), "the indices should be numbers");
  Dims dims = io.dims(0);
  dims.insert(dims.begin() + normalize_axis(axis, io.rank(0) + 1), depth(io));
  io.set(0, io.type(2).dtype, std::move(dims));
}

void ReverseSequence::infer(Inference& io) const {
  element_type(io, 0);
  io.set_like(0, 0);
  require_indices(io, 1);
  require(io.rank(0) >= 2, "the input should have at least 2 axes");
  require_dims(io, 1, {io.dims(0)[batch_axis]});
}

Vars ReverseSequence::gradient(Backward& io) const {
  return {call(Op::ReverseSequence, {io.gradient(), io[1]}, io.node().attributes)};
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

Table placements_table() {
  return {
      define<Trilu>("Trilu", {1, 2}, keeps_half),
      define<expand_eye_like>("EyeLike", {1}, keeps_half),
      define<OneHot>("OneHot", {3}, keeps_half),
      define<ReverseSequence>("ReverseSequence", {2}, keeps_half),
      define<TensorScatter>("TensorScatter", {2, 3}, keeps_half),
  };
}

}  // namespace skerry::ops
