// Transposes, slices and broadcasts are all copies between two strided layouts. A naive loop would
// read or write one element of each cache line. So the axes are reordered until each 2D block is
// contiguous on both sides, and each block takes the best of a vector transpose, memcpy, a fill or
// a plain loop.

#include "backends/cpu/tensor/strided_copy.h"

#include <algorithm>

#include "backends/cpu/plain/fill_run.h"

namespace skerry::cpu {
namespace {

/// Runs of fewer elements are not worth a call to `memcpy`, nor blocks a vector transpose.
constexpr Index short_run = 8;

/// Elements that may be read or written in several strided passes.
constexpr Index cached_span = 65536;

template <class T>
void copy_block(const KernelSet& kernels, const StridedLoop::Block& block, const std::byte* from,
                std::byte* to) {
  const T* in = reinterpret_cast<const T*>(from) + block.start[0];
  T* out = reinterpret_cast<T*>(to) + block.start[1];
  const Index columns = block.columns;
  const Index in_step = block.step[0];
  const Index out_step = block.step[1];
  if (sizeof(T) == sizeof(float) && in_step > 1 && out_step == 1 && block.stride[0] == 1 &&
      block.rows > 1 && std::max(block.rows, columns) >= short_run) {
    return kernels.transpose({reinterpret_cast<const float*>(in), in_step},
                             {reinterpret_cast<float*>(out), block.stride[1]}, columns, block.rows);
  }
  if (sizeof(T) == sizeof(float) && in_step == 2 && out_step == 1 && columns >= short_run) {
    return kernels.every_other({reinterpret_cast<const float*>(in), block.stride[0]},
                               {reinterpret_cast<float*>(out), block.stride[1]}, block.rows,
                               columns);
  }
  if (columns < short_run && block.rows >= short_run) {
    // The longer loop goes inside, over a band of rows that stays in L1.
    constexpr Index band = 64;
    const Index in_stride = block.stride[0];
    const Index out_stride = block.stride[1];
    for (Index first = 0; first < block.rows; first += band) {
      const Index end = std::min(first + band, block.rows);
      for (Index c = 0; c < columns; ++c) {
        for (Index r = first; r < end; ++r)
          out[r * out_stride + c * out_step] = in[r * in_stride + c * in_step];
      }
    }
    return;
  }
  for (Index row = 0; row < block.rows; ++row) {
    const T* x = in + row * block.stride[0];
    T* y = out + row * block.stride[1];
    if (out_step == 1 && in_step == 1 && columns >= short_run) {
      std::copy_n(x, columns, y);
    } else if (out_step == 1 && in_step == 0) {
      fill_run(y, columns, *x);
    } else {
      for (Index c = 0; c < columns; ++c) y[c * out_step] = x[c * in_step];
    }
  }
}

/// A loop whose blocks span both the source's contiguous axis and the innermost one, so that a
/// transpose uses whole cache lines on both sides.
StridedLoop blocked_loop(Shape shape, Shape from, Shape to) {
  int rank = 0;
  int unit = -1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool merges = rank > 0 && from[rank - 1] == from[axis] * shape[axis] &&
                        to[rank - 1] == to[axis] * shape[axis];
    const int at = merges ? rank - 1 : rank++;
    shape[at] = merges ? shape[at] * shape[axis] : shape[axis];
    from[at] = from[axis];
    to[at] = to[axis];
    if (from[at] == 1) unit = at;
  }
  for (Shape* list : {&shape, &from, &to}) {
    list->resize(rank);
    if (unit < 0 || unit >= rank - 2) continue;
    std::rotate(list->begin() + unit, list->begin() + unit + 1, list->end() - 1);
  }
  // A tiny block costs more in overhead than in copying. Bring in a longer axis, if that still fits
  // the cache.
  const bool is_tiny = rank > 2 && shape[rank - 1] < short_run && shape[rank - 2] < short_run;
  for (int axis = rank - 3; is_tiny && axis >= 0; --axis) {
    if (shape[axis] < 2 * short_run) continue;
    if (shape[axis] * std::max(std::abs(from[axis]), std::abs(to[axis])) > cached_span) break;
    for (Shape* list : {&shape, &from, &to})
      std::rotate(list->begin() + axis, list->begin() + axis + 1, list->end());
    break;
  }
  return {shape, {std::move(from), std::move(to)}};
}

}  // namespace

StridedCopy::StridedCopy(const KernelSet& kernels, DType dtype, Shape shape, StridedLayout from,
                         StridedLayout to)
    : kernels_(&kernels),
      copy_block_(visit_width(dtype, []<class T>(T) -> CopyBlock { return copy_block<T>; })),
      from_bytes_(from.offset * static_cast<Index>(size_of(dtype))),
      to_bytes_(to.offset * static_cast<Index>(size_of(dtype))),
      loop_(blocked_loop(std::move(shape), std::move(from.strides), std::move(to.strides))) {}

void StridedCopy::run(ThreadPool& pool, const std::byte* in, std::byte* out) const {
  loop_.run(pool, [&](const StridedLoop::Block& block) {
    copy_block_(*kernels_, block, in + from_bytes_, out + to_bytes_);
  });
}

}  // namespace skerry::cpu
