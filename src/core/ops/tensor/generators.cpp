// Operators that make a tensor out of a shape or a few numbers.

#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "core/ops/tensor/generators.h"
#include "core/ops/tensor/movement.h"

namespace skerry::ops {
namespace {

/// Shape and Size. Inference gives all elements of the result, so the planner makes it a constant,
/// and it needs no kernel.
struct ShapeQuery final : Operator {
  int rank;  // Of the result: 1 for Shape, and 0 for Size
  Index start;
  Index end;

  ShapeQuery(const Attributes& a, int rank)
      : rank(rank), start(a.integer("start", 0)), end(a.integer("end", max_rank)) {}

  void infer(Inference& io) const override {
    static_assert(max_tracked_elements >= max_rank);
    io.set(0, DType::i64, Dims(rank));
    element_type(io, 0);
    const Dims& x = io.dims(0);
    const auto at = [&](Index axis) {
      return x.begin() + std::clamp<Index>(axis < 0 ? axis + io.rank(0) : axis, 0, io.rank(0));
    };
    Dims numbers = rank == 0 ? Dims{product(x)} : Dims(at(start), std::max(at(start), at(end)));
    io.set(0, DType::i64, Dims(rank, std::ssize(numbers)));
    io.track(std::move(numbers));
  }
};

Index float_count(double start, double limit, double delta) {
  const double count = std::ceil((limit - start) / delta);
  require(delta != 0 && count <= max_elements,
          "the range from {} to {} in steps of {} should have at most {} elements", start, limit,
          delta, max_elements);
  return static_cast<Index>(std::max(count, 0.0));
}

Index integer_count(Index start, Index limit, Index delta) {
  require(delta != 0, "the step of a range should not be 0");
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  const auto distance = [](Index a, Index b) {
    return static_cast<std::uint64_t>(std::max(a, b)) - std::min(a, b);
  };
  const std::uint64_t steps = (distance(start, limit) - 1) / distance(0, delta);
  require(steps < max_elements,
          "the range from {} to {} in steps of {} should have at most {} elements", start, limit,
          delta, max_elements);
  return static_cast<Index>(steps) + 1;
}

}  // namespace

void Range::infer(Inference& io) const {
  const DType dtype = io.common_dtype(0, 2);
  visit_types(dtype, [](auto) {});
  io.set(0, dtype, Dims(1));
  if (is_float(dtype)) return io.set(0, dtype, {float_count(io.real(0), io.real(1), io.real(2))});
  const Index start = io.integer(0);
  const Index delta = io.integer(2);
  if (start == 0 && delta == 1 && io.size(1) == 1 && io.elements(1)[0].is_symbol()) {
    return io.set(0, dtype, io.elements(1));
  }
  const Index count = integer_count(start, io.integer(1), delta);
  io.set(0, dtype, {count});
  if (count > max_tracked_elements) return;
  Dims elements;
  for (Index i = 0; i < count; ++i) elements.emplace_back(element(start, delta, i));
  io.track(std::move(elements));
}

void ConstantOfShape::infer(Inference& io) const {
  io.set_dtype(0, value.dtype());
  const Dims dims = sizes_in(io, 0);
  io.set(0, value.dtype(), dims);
  if (value.dtype() == DType::i64 && is_trackable(dims)) {
    io.track(Dims(product(dims).value(), to_ints(value)[0]));
  }
}

Table generators_table() {
  return {
      define<ShapeQuery, 1>("Shape", {1}, keeps_half),
      define<ShapeQuery, 0>("Size", {1}, keeps_half),
      define<ConstantOfShape>("ConstantOfShape", {1}, keeps_half),
      define<Range>("Range", {3}),
  };
}

}  // namespace skerry::ops
