#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "backends/cpu/schedule/tiling.h"

namespace skerry::cpu {

/// Walks every position of a shape in several strided operands at once, a block of rows at a time.
/// Axes of size 1 are dropped, and neighbours that are contiguous in every operand are merged. The
/// innermost axis that is left gives the columns, and all others together give the rows.
class StridedLoop {
 public:
  static constexpr int max_operands = 49;

  /// Element (r, c) of operand i is at `start[i] + r * stride[i] + c * step[i]`.
  struct Block {
    const Index* start;
    const Index* stride;
    const Index* step;
    Index rows;
    Index columns;
  };
  using Body = FunctionRef<void(const Block&)>;

  StridedLoop() = default;

  /// `strides` has one list for each operand, in elements.
  StridedLoop(const Shape& shape, std::span<const Shape> strides);
  StridedLoop(const Shape& shape, std::initializer_list<Shape> strides)
      : StridedLoop(shape, std::span(strides)) {}

  Index columns() const { return size(0); }

  /// Calls `body` on blocks that cover the shape once. An element costs about `cost` copies.
  void run(ThreadPool& pool, Body body, Index cost = 1) const;

  /// The same for some rows and columns, in order and on the calling thread.
  void visit(Span rows, Span columns, Body body) const;

 private:
  Index size(Index axis) const { return axes_[axis * (operands_ + 1)]; }
  const Index* strides(Index axis) const { return &axes_[axis * (operands_ + 1) + 1]; }

  Index operands_ = 0;
  std::vector<Index>
      axes_;  // For at least two axes, the innermost first: the size, then each stride
  Index rows_ = 1;
};

}  // namespace skerry::cpu
