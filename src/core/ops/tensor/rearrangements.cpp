// Operators that reorder or repeat all of their input's elements.

#include <algorithm>
#include <numeric>

#include "core/ops/common/gradients.h"
#include "core/ops/tensor/movement.h"

namespace skerry::ops {
namespace {

struct Transpose final : StridedRead {
  Ints perm;

  explicit Transpose(const Attributes& a) : perm(a.ints("perm")) {
    require(perm.size() <= max_rank, "'perm' lists {} axes; the limit is {}", perm.size(),
            max_rank);
    perm = normalize_axes(perm, static_cast<int>(perm.size()));
  }

  template <class List>
  List permuted(const List& list) const {
    List result(list.rbegin(), list.rend());
    for (std::size_t axis = 0; axis < perm.size(); ++axis) result[axis] = list[perm[axis]];
    return result;
  }

  Dims dims(Inference& io) const override {
    return permuted(perm.empty() ? io.dims(0) : io.dims(0, static_cast<int>(perm.size())));
  }

  Pattern pattern(const Operands& io, Shape out) const override {
    return {std::move(out), {permuted(strides_of(io.shape(0)))}};
  }

  Vars gradient(Backward& io) const override {
    const Ints order = permuted(axes_between(0, io.rank(0)));
    Ints back(order.size());
    for (int axis = 0; axis < io.rank(0); ++axis) back[order[axis]] = axis;
    return {io.rank(0) == 0 ? io.gradient() : transpose(io.gradient(), back)};
  }
};

struct Expand final : StridedRead {
  Dims dims(Inference& io) const override { return broadcast(io.dims(0), sizes_in(io, 1)); }

  Pattern pattern(const Operands& io, Shape out) const override {
    Shape strides = broadcast_strides(io.shape(0), out);
    return {std::move(out), {std::move(strides)}};
  }

  Vars gradient(Backward& io) const override { return {sum_to(io.gradient(), io[0])}; }
};

struct Tile final : StridedRead {
  Dims dims(Inference& io) const override {
    if (io.type(0).dims) io.set(0, io.type(0).dtype, Dims(io.rank(0)));
    const Dims repeats = sizes_in(io, 1);
    Dims result = io.dims(0, static_cast<int>(repeats.size()));
    for (std::size_t axis = 0; axis < result.size(); ++axis) {
      result[axis] = result[axis] * repeats[axis];
    }
    return result;
  }

  Pattern pattern(const Operands& io, Shape out) const override {
    const Shape x = io.shape(0);
    const Shape strides = strides_of(x);
    Pattern result;
    for (std::size_t axis = 0; axis < x.size(); ++axis) {
      result.shape.insert(result.shape.end(), {out[axis] / x[axis], x[axis]});
      result.from.strides.insert(result.from.strides.end(), {0, strides[axis]});
    }
    return result;
  }

  Vars gradient(Backward& io) const override { return gradient_of_picks(io); }
};

/// Moves square blocks of pixels to or from the channels, by a transpose between two reshapes.
struct BlockShuffle final : Operator {
  Index block;
  bool channel_first;  // Of the three parts of the deep side's channel axis

  explicit BlockShuffle(const Attributes& a)
      : block(a.integer("blocksize")), channel_first(a.choice("mode", {"DCR", "CRD"}) == 1) {
    require(block > 0 && block <= max_elements / block,
            "the attribute 'blocksize' should be a positive size, but is {}", block);
  }

  static Var extent(Expansion& io, int axis) { return shape_of(io[0], axis, axis + 1); }

  static Var divided(Expansion& io, int axis, Index divisor) {
    const Dim size = io.dims(0, 4)[axis];
    require(size.value_or(0) % divisor == 0, "axis {} should be a multiple of {}, but is {}", axis,
            divisor, size);
    return extent(io, axis) / io.builder.ints({divisor});
  }

  static Var shuffle(Var x, const Vars& parts, const Ints& perm, const Vars& result) {
    return reshape_to(transpose(reshape_to(x, parts), perm), result);
  }

  Vars expand(Expansion& io) const override {
    const bool to_depth = io.node().op == Op::SpaceToDepth;
    const Var n = extent(io, 0);
    const Var c = to_depth ? extent(io, 1) : divided(io, 1, block * block);
    const Var h = to_depth ? divided(io, 2, block) : extent(io, 2);
    const Var w = to_depth ? divided(io, 3, block) : extent(io, 3);
    const Var b = io.builder.ints({block});
    if (to_depth) {
      const Ints perm = channel_first ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4};
      return {shuffle(io[0], {n, c, h, b, w, b}, perm, {n, c * b * b, h, w})};
    }
    const Vars result = {n, c, h * b, w * b};
    return {channel_first ? shuffle(io[0], {n, c, b, b, h, w}, {0, 1, 4, 2, 5, 3}, result)
                          : shuffle(io[0], {n, b, b, c, h, w}, {0, 3, 4, 1, 5, 2}, result)};
  }
};

}  // namespace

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

Table rearrangements_table() {
  return {
      define<Transpose>("Transpose", {1}, keeps_half),
      define<Expand>("Expand", {2}, keeps_half),
      define<Tile>("Tile", {2}, keeps_half),
      define<BlockShuffle>("DepthToSpace", {1}, keeps_half),
      define<BlockShuffle>("SpaceToDepth", {1}, keeps_half),
  };
}

}  // namespace skerry::ops
