#pragma once

#include <array>
#include <initializer_list>

#include "core/base/shape.h"
#include "core/platform/thread_pool.h"

namespace skerry::cpu {

/// Strides that read a dense tensor of `shape` as if it were broadcast to `target`.
Shape broadcast_strides(const Shape& shape, const Shape& target);

/// Walks every position of a shape in several strided operands at once, a block of rows at a time.
/// Axes of size 1 are dropped, and neighbours that run on in every operand are merged.
class StridedLoop {
 public:
  static constexpr int max_operands = 4;
  using Offsets = std::array<Index, max_operands>;

  /// Element (r, c) of operand i is at `start[i] + r * stride[i] + c * step[i]`.
  struct Block {
    Offsets start;
    Offsets stride;
    Offsets step;
    Index rows;
    Index columns;
  };

  /// `strides` has one list an operand, in elements.
  StridedLoop(const Shape& shape, std::initializer_list<Shape> strides);

  /// Calls `body` on blocks that cover the shape once. An element costs about `cost` copies.
  void run(ThreadPool& pool, FunctionRef<void(const Block&)> body, Index cost = 1) const;

 private:
  struct Axis {
    Index size;
    Offsets stride;
  };

  std::vector<Axis> axes_;  // At least two, the innermost first
  Index rows_ = 1;          // Over all axes but the innermost
};

}  // namespace skerry::cpu
