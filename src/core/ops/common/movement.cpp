#include "core/ops/common/movement.h"
#include "core/ops/common/expansions.h"

#include <algorithm>
#include <numeric>

namespace skerry::ops {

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

Kernel StridedRead::prepare(Binding& io) const {
  if (io.out_size() == 0) return io.view();
  auto [shape, from] = pattern(io, io.out_shape());
  if (is_dense(shape, from.strides)) {
    return io.view(from.offset * static_cast<Index>(size_of(io.dtype(0))));
  }
  io.describe("strided copy");
  StridedLayout to{strides_of(shape)};
  cpu::StridedCopy copy(io.kernels(), io.dtype(0), std::move(shape), std::move(from),
                        std::move(to));
  return [copy = std::move(copy)](const Frame& f) { copy.run(f.pool, f.in(0), f.out()); };
}

}  // namespace skerry::ops
