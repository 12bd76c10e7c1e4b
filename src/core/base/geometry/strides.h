#pragma once

// Where the elements of a tensor lie in memory. All strides and offsets count elements.

#include "core/base/shape.h"

namespace skerry {

/// Where a shape's elements lie in a buffer. Strides may be zero or negative.
struct StridedLayout {
  Shape strides;
  Index offset = 0;
};

/// Whether the elements follow one another in row-major order.
bool is_dense(const Shape& shape, const Shape& strides);

/// Strides that read a dense tensor of `shape` as if it were broadcast to `target`.
Shape broadcast_strides(const Shape& shape, const Shape& target);

/// A matrix in memory: element (r, c) is at `r * row_stride + c * column_stride`.
struct MatrixStrides {
  Index row_stride;
  Index column_stride;
};

/// A shape seen from one of its axes. A fiber is the elements along that axis.
struct Fibers {
  Index outer;
  Index size;
  Index inner;

  Index count() const { return outer * inner; }

  /// Where a fiber starts. Its elements are `inner` apart.
  Index start(Index fiber) const { return fiber / inner * size * inner + fiber % inner; }
};

Fibers fibers_along(const Shape& shape, int axis);

/// `index`, counted from the front. Throws unless it lies in [-size, size).
inline Index checked_position(Index index, Index size) {
  require(index >= -size && index < size, "the index {} is out of range for an axis of size {}",
          index, size);
  return index < 0 ? index + size : index;
}

}  // namespace skerry
