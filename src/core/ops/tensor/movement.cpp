#include "core/ops/tensor/movement.h"

#include <algorithm>
#include <numeric>

namespace skerry::ops {

bool is_trackable(const Dims& dims) {
  return all_known(dims) && product(dims).value() <= max_tracked_elements;
}

Dims pick_elements(const Dims& elements, const Shape& shape, const StridedLayout& from) {
  Dims picked;
  if (std::ranges::count(shape, 0) > 0) return picked;
  Shape index(shape.size());
  do {
    picked.push_back(elements[std::inner_product(index.begin(), index.end(), from.strides.begin(),
                                                 from.offset)]);
  } while (skerry::advance(index, shape));
  return picked;
}

void StridedRead::infer(Inference& io) const {
  io.set_dtype(0, element_type(io, 0));
  const Dims out = dims(io);
  io.set(0, io.type(0).dtype, out);
  if (io.tracked(0) == nullptr || !is_trackable(out)) return;
  if (product(out) == 0) return io.track({});
  const auto [shape, from] = pattern(io, to_shape(out));
  io.track(pick_elements(*io.tracked(0), shape, from));
}

StridedRead::Pattern part_along(const Shape& whole, int axis, Index first, Index count) {
  const auto [outer, size, inner] = fibers_along(whole, axis);
  return {{outer, count * inner}, {{size * inner, 1}, first * inner}};
}

}  // namespace skerry::ops
