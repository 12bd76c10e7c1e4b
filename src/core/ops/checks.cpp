#include "core/ops/checks.h"
#include "core/ops/common/expansions.h"

#include <algorithm>

namespace skerry::ops {

void require_indices(const Operands& io, int i) {
  const DType dtype = io.has(i) ? io.type(i).dtype : DType::undefined;
  require(dtype == DType::undefined || dtype == DType::i64 || dtype == DType::i32,
          "input {} should be int32 or int64, but is {}", i, dtype);
}

DType float_dtype(const Operands& io, int first, int last) {
  const DType dtype = io.common_dtype(first, last);
  require(dtype == DType::f32 || dtype == DType::f64, "input {} should hold floats, but is {}",
          first, dtype);
  return dtype;
}

void require_dims(const Operands& io, int i, const Dims& dims, std::string_view name) {
  if (!io.has(i) || !io.type(i).dims || !conflict(io.dims(i), dims)) return;
  fail("{} should have the shape {}, but has {}",
       name.empty() ? format("input {}", i) : std::string(name), dims, io.dims(i));
}

void require_one(const Operands& io, int i) {
  if (!io.has(i) || !io.type(i).dims) return;
  require(!product(io.dims(i)).conflicts(1),
          "input {} should hold one number, but has the shape {}", i, io.dims(i));
}

Dim count_in(const Operands& io, int i) {
  require_one(io, i);
  if (!io.type(i).concrete()) return {};
  const Dim count = io.elements(i)[0];
  require(count.value_or(0) >= 0 && count.value_or(0) <= max_elements,
          "input {} should be from 0 to {}, but is {}", i, max_elements, count);
  return count;
}

DType element_type(const Operands& io, int i) {
  require(io.type(i).dtype != DType::sequence, "input {} should be a tensor, but is a sequence", i);
  return io.type(i).dtype;
}

Dims sizes_in(const Operands& io, int i) {
  Dims sizes = io.elements(i);
  require(io.rank(i) <= 1, "input {} should be a list, but has the shape {}", i, io.dims(i));
  require(std::ranges::all_of(sizes, [](Dim size) { return size.value_or(0) >= 0; }),
          "input {} should hold no negative number, but is {}", i, sizes);
  return sizes;
}

Ints listed_axes(const Operands& io, int i, Index count, int rank) {
  if (!io.has(i)) {
    require(count <= rank, "values are given for {} axes, but the input has {}", count, rank);
    return axes_between(0, count);
  }
  require(io.size(i) == count, "input {} should list {} axes, but lists {}", i, count, io.size(i));
  return normalize_axes(io.ints(i), rank);
}

void infer_broadcast(Inference& io, DType dtype) {
  io.set_dtype(0, dtype);
  Dims dims = io.dims(0);
  for (int i = 1; i < io.inputs(); ++i) dims = broadcast(dims, io.dims(i));
  io.set(0, dtype, std::move(dims));
}

void require_number(DType dtype) {
  if (dtype != DType::undefined) visit_number(dtype, [](auto) {});
}

}  // namespace skerry::ops
