#include "core/ops/common/expansions.h"

#include <algorithm>
#include <numeric>

namespace skerry::ops {

Ints axes_between(int first, int end) {
  Ints axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Var widen(Var x) { return x && is_half(x.dtype()) ? cast(x, DType::f32) : x; }

Var plus(Var x, Var addend) { return addend ? x + addend : x; }

Var reshape_to(Var x, const Vars& sizes) {
  return call(Op::Reshape, {x, concat(sizes, 0)}, {{"allowzero", 1}});
}

Var regroup(Var x, int first, int end, const Ints& sizes) {
  return reshape_to(x, {shape_of(x, 0, first), x.builder->ints(sizes), shape_of(x, end)});
}

Var size_along(Var x, int axis) {
  const int first = normalize_axis(axis, x.rank());
  return squeeze(shape_of(x, first, first + 1), {0});
}

Var count_to(Var count) {
  return call(Op::Range, {scalar_like(count, 0), count, scalar_like(count, 1)});
}

Var along_channels(Var list, int rank) {
  require(list.rank() == 1, "expected one value for each channel, but got the shape {}",
          list.dims());
  return unsqueeze(list, axes_between(1, rank - 1));
}

Var move_axis(Var x, int from, int to) {
  Ints perm = axes_between(0, x.rank());
  perm.erase(perm.begin() + from);
  perm.insert(perm.begin() + to, from);
  return transpose(x, perm);
}

Var swap_axes(Var x, Index a, Index b) {
  Ints perm = axes_between(0, x.rank());
  std::swap(perm[a], perm[b]);
  return transpose(x, perm);
}

Var channels_to_last(Var x) {
  require(x.rank() >= 2, "the input should have a batch and a channel axis");
  return move_axis(x, 1, x.rank() - 1);
}

Var channels_from_last(Var x) {
  require(x.rank() >= 2, "the input should have a batch and a channel axis");
  return move_axis(x, x.rank() - 1, 1);
}

Var transpose_matrices(Var x) {
  return x.rank() < 2 ? x : swap_axes(x, x.rank() - 2, x.rank() - 1);
}

Var inverse_rms(Var x, const Ints& axes, float epsilon) {
  return 1.0 / call(Op::Sqrt, {reduce(Op::ReduceMean, x * x, axes) + epsilon});
}

void require_broadcasts_to(const Dims& dims, const Dims& target, std::string_view what) {
  const auto fits = [](Dim dim, Dim wanted) { return dim == 1 || !dim.conflicts(wanted); };
  require(
      dims.size() <= target.size() && std::equal(dims.rbegin(), dims.rend(), target.rbegin(), fits),
      "{} has the shape {}, which does not broadcast to {}", what, dims, target);
}

void require_broadcasts_to(Expansion& io, const Dims& dims, const Dims& target,
                           std::string_view what) {
  require_broadcasts_to(dims, target, what);
  for (auto dim = dims.rbegin(), wanted = target.rbegin(); dim != dims.rend(); ++dim, ++wanted) {
    if (*dim != 1) io.matches(*dim, *wanted);
  }
}

Var with_scalar(Op op, Var x, double scalar) { return call(op, {x, scalar_like(x, scalar)}); }

}  // namespace skerry::ops
