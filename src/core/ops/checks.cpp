#include "core/ops/checks.h"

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

void require_dims(const Operands& io, int i, const Dims& dims) {
  if (!io.has(i) || !io.type(i).dims) return;
  require(!conflict(io.dims(i), dims), "input {} should have the shape {}, but has {}", i, dims,
          io.dims(i));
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

}  // namespace skerry::ops
