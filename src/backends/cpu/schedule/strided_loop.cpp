#include "backends/cpu/schedule/strided_loop.h"

#include <algorithm>

namespace skerry::cpu {

StridedLoop::StridedLoop(const Shape& shape, std::span<const Shape> strides)
    : operands_(std::ssize(strides)) {
  const Index entry = operands_ + 1;
  axes_.reserve(std::max<std::size_t>(shape.size(), 2) * entry);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    bool merges = !axes_.empty();
    for (Index i = 0; i < operands_ && merges; ++i)
      merges = axes_.end()[i - operands_] * axes_.end()[-entry] == strides[i][axis];
    if (merges) {
      axes_.end()[-entry] *= shape[axis];
      continue;
    }
    axes_.push_back(shape[axis]);
    for (const Shape& operand : strides) axes_.push_back(operand[axis]);
  }
  if (std::ssize(axes_) < 2 * entry) axes_.resize(2 * entry, 1);
  for (Index at = entry; at < std::ssize(axes_); at += entry) rows_ *= axes_[at];
}

void StridedLoop::visit(Span rows, Span columns, Body body) const {
  Index start[max_operands];
  Block block = {start, strides(1), strides(0), 0, columns.size()};
  for (Index row = rows.begin; row < rows.end; row += block.rows) {
    block.rows = std::min(rows.end - row, size(1) - row % size(1));
    for (Index i = 0; i < operands_; ++i) start[i] = columns.begin * block.step[i];
    for (Index rest = row, axis = 1; rest > 0; rest /= size(axis++)) {
      const Index position = rest % size(axis);
      const Index* stride = strides(axis);
      for (Index i = 0, count = operands_; i < count; ++i) start[i] += position * stride[i];
    }
    body(block);
  }
}

void StridedLoop::run(ThreadPool& pool, Body body, Index cost) const {
  const Index width = columns();
  if (width == 0 || rows_ == 0) return;
  if (pool.threads() == 1) return visit({0, rows_}, {0, width}, body);
  // Threads split the longer side, in pieces of whole cache lines.
  constexpr Index piece = 16;
  if (rows_ >= std::min<Index>(width, piece * pool.threads())) {
    pool.run_ranges(rows_, width * cost,
                    [&](Index begin, Index end, int) { visit({begin, end}, {0, width}, body); });
  } else {
    pool.run_ranges(divide_up(width, piece), piece * rows_ * cost,
                    [&](Index begin, Index end, int) {
                      visit({0, rows_}, {begin * piece, std::min(end * piece, width)}, body);
                    });
  }
}

}  // namespace skerry::cpu
