// Kernels that only move elements. Where those already lie in order, the result is a view.

#include "core/ops/tensor/movement.h"
#include "backends/cpu/bind/binders.h"
#include "backends/cpu/plain/remap.h"
#include "backends/cpu/tensor/strided_copy.h"
#include "core/base/convert.h"
#include "core/ops/common/attention.h"

namespace skerry::cpu {
namespace {

Kernel bind(const ops::View& /*op*/, Binding& io) { return io.view(); }

Kernel bind(const ops::CheckSizes& /*op*/, Binding& io) { return io.view(); }

Kernel bind(const ops::StridedRead& op, Binding& io) {
  if (io.out_size() == 0) return io.view();
  auto [shape, from] = op.pattern(io, io.out_shape());
  if (is_dense(shape, from.strides)) {
    return io.view(from.offset * static_cast<Index>(size_of(io.dtype(0))));
  }
  io.describe("strided copy");
  StridedLayout to{strides_of(shape)};
  StridedCopy copy(io.kernels(), io.dtype(0), std::move(shape), std::move(from), std::move(to));
  return [copy = std::move(copy)](const Frame& f) { copy.run(f.pool, f.in(0), f.out()); };
}

/// The copies from each part of `whole` along `axis` to a tensor of its own, or back if it `joins`.
std::vector<StridedCopy> part_copies(Binding& io, const Shape& whole, int axis, bool joins) {
  io.describe("strided copy");
  std::vector<StridedCopy> copies;
  for (Index i = 0, first = 0; i < (joins ? io.inputs() : io.outputs()); ++i) {
    const Index count = (joins ? io.shape(i) : io.out_shape(i))[axis];
    const auto [shape, within] = ops::part_along(whole, axis, first, count);
    const StridedLayout alone{strides_of(shape)};
    copies.emplace_back(io.kernels(), io.dtype(0), shape, joins ? alone : within,
                        joins ? within : alone);
    first += count;
  }
  return copies;
}

/// A Concat that adds rows to a cache, which may be in place already.
Kernel bind_append(Binding& io) {
  io.describe("append");
  const int axis = io.rank(0) - 2;
  const Shape strides = strides_of(io.continue_cache(0, 0));
  std::vector<StridedCopy> copies;
  copies.reserve(io.inputs());
  for (Index i = 0, first = 0; i < io.inputs(); first += io.dims(i++)[axis].value()) {
    copies.emplace_back(io.kernels(), io.dtype(0), io.shape(i),
                        StridedLayout{strides_of(io.stored_shape(i))},
                        StridedLayout{strides, first * strides[axis]});
  }
  return [copies = std::move(copies)](const Frame& f) {
    for (std::size_t i = f.in(0) == f.out() ? 1 : 0; i < copies.size(); ++i)
      copies[i].run(f.pool, f.in(i), f.out());
  };
}

Kernel bind(const ops::Concat& op, Binding& io) {
  const int axis = ops::normalize_axis(op.axis, io.rank(0));
  if (io.grows_caches() && axis == io.rank(0) - 2) return bind_append(io);
  if (io.size(0) == io.out_size()) return io.view();
  if (axis == io.rank(0) - 1) io.join_rows();
  return [copies = part_copies(io, io.out_shape(), axis, true)](const Frame& f) {
    for (std::size_t i = 0; i < copies.size(); ++i) {
      if (f.inputs[i].row_stride == 0) copies[i].run(f.pool, f.in(i), f.out());
    }
  };
}

Kernel bind(const ops::Split& op, Binding& io) {
  if (io.outputs() == 1) return io.view();
  const int axis = ops::normalize_axis(op.axis, io.rank(0));
  return [copies = part_copies(io, io.shape(0), axis, false)](const Frame& f) {
    for (std::size_t i = 0; i < copies.size(); ++i) {
      if (f.out(i) != nullptr) copies[i].run(f.pool, f.in(0), f.out(i));
    }
  };
}

Index source(const ops::Pad& op, ops::Pad::Kept k, Index position) {
  const Index i = position - k.target;
  if (i >= 0 && i < k.count) return k.start + i;
  const auto modulo = [i](Index period) { return (i % period + period) % period; };
  switch (op.mode) {
    case ops::Pad::Mode::edge: return k.start + (i < 0 ? 0 : k.count - 1);
    case ops::Pad::Mode::wrap: return k.start + modulo(k.count);
    case ops::Pad::Mode::reflect: {
      const Index period = std::max<Index>(2 * (k.count - 1), 1);
      return k.start + std::min(modulo(period), period - modulo(period));
    }
    default: return Remap::outside;
  }
}

Kernel bind(const ops::Pad& op, Binding& io) {
  const Shape x = io.shape(0);
  std::vector<ops::Pad::Kept> axes;
  std::bitset<max_rank> padded;
  for (const ops::Pad::Margins m : op.margins(io)) {
    padded[axes.size()] = m.before != 0 || m.after != 0;
    axes.push_back(op.kept(x[axes.size()], m));
  }
  if (padded.none()) return io.view();
  io.describe("remap");
  Remap remap(io.dtype(0), x, io.out_shape(), padded);
  io.scratch(remap.scratch_bytes());
  return [&op, remap = std::move(remap), axes = std::move(axes),
          filled = op.has_fill(io)](const Frame& f) {
    const auto choose = [&](int axis, std::span<Index> sources) {
      const ops::Pad::Kept k = axes[axis];
      for (Index i = 0; i < std::ssize(sources); ++i) sources[i] = source(op, k, i);
    };
    remap.run(f.pool, choose, f.in(0), filled ? f.in(2) : nullptr, f.out(), f.scratch<Index>());
  };
}

Kernel bind(const ops::Gather& op, Binding& io) {
  if (const std::optional<Index> offset = op.view_offset(io)) return io.view(*offset);
  const auto [outer, size, inner] =
      fibers_along(io.shape(0), ops::normalize_axis(op.axis, io.rank(0)));
  io.describe("remap");
  Remap remap(io.dtype(0), {outer, size, inner}, {outer, io.size(1), inner}, 0b10);
  io.scratch(remap.scratch_bytes());
  return [remap = std::move(remap), size = size, dtype = io.dtype(1)](const Frame& f) {
    const auto choose = [&](int, std::span<Index> sources) {
      convert(dtype, f.in(1), DType::i64, sources.data(), std::ssize(sources));
      for (Index& source : sources) source = checked_position(source, size);
    };
    remap.run(f.pool, choose, f.in(0), nullptr, f.out(), f.scratch<Index>());
  };
}

}  // namespace

Binders movement_binders() {
  return {binder<ops::View, bind>(),        binder<ops::CheckSizes, bind>(),
          binder<ops::StridedRead, bind>(), binder<ops::Concat, bind>(),
          binder<ops::Split, bind>(),       binder<ops::Pad, bind>(),
          binder<ops::Gather, bind>()};
}

}  // namespace skerry::cpu
