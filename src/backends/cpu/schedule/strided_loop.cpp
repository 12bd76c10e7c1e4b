#include "backends/cpu/schedule/strided_loop.h"

#include <algorithm>

namespace skerry::cpu {

Shape broadcast_strides(const Shape& shape, const Shape& target) {
  Shape strides(target.size());
  Index stride = 1;
  for (std::size_t i = 1; i <= shape.size(); ++i) {
    const Index size = shape[shape.size() - i];
    if (size != 1) strides[target.size() - i] = stride;
    stride *= size;
  }
  return strides;
}

StridedLoop::StridedLoop(const Shape& shape, std::initializer_list<Shape> strides) {
  axes_.reserve(shape.size() + 2);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    Axis next{shape[axis], {}};
    std::ranges::transform(strides, next.stride.begin(), [&](const Shape& s) { return s[axis]; });
    const auto runs_on = [&](Index inner, Index outer) {
      return inner * axes_.back().size == outer;
    };
    if (!axes_.empty() && std::ranges::equal(axes_.back().stride, next.stride, runs_on)) {
      axes_.back().size *= next.size;
    } else {
      axes_.push_back(next);
    }
  }
  while (axes_.size() < 2) axes_.push_back({1, {1, 1, 1, 1}});
  for (std::size_t axis = 1; axis < axes_.size(); ++axis) rows_ *= axes_[axis].size;
}

void StridedLoop::run(ThreadPool& pool, FunctionRef<void(const Block&)> body, Index cost) const {
  const Index columns = axes_[0].size;
  if (columns == 0 || rows_ == 0) return;
  const auto run_rows = [&](Index row, Index end, Index first_column, Index end_column) {
    Block block{.stride = axes_[1].stride, .step = axes_[0].stride};
    block.columns = end_column - first_column;
    for (; row < end; row += block.rows) {
      block.rows = std::min(end - row, axes_[1].size - row % axes_[1].size);
      for (int i = 0; i < max_operands; ++i) block.start[i] = first_column * block.step[i];
      for (Index rest = row, axis = 1; rest > 0; rest /= axes_[axis++].size) {
        const Index position = rest % axes_[axis].size;
        for (int i = 0; i < max_operands; ++i) block.start[i] += position * axes_[axis].stride[i];
      }
      body(block);
    }
  };
  // Threads split the longer side, in pieces of whole cache lines.
  constexpr Index piece = 16;
  if (rows_ >= std::min<Index>(columns, piece * pool.threads())) {
    pool.run_ranges(rows_, columns * cost,
                    [&](Index begin, Index end, int) { run_rows(begin, end, 0, columns); });
  } else {
    pool.run_ranges(divide_up(columns, piece), piece * rows_ * cost,
                    [&](Index begin, Index end, int) {
                      run_rows(0, rows_, begin * piece, std::min(end * piece, columns));
                    });
  }
}

}  // namespace skerry::cpu
