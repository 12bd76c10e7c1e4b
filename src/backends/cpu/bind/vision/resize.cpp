// Kernels for resizing: a lookup for the nearest pixel, and else interpolation axis by axis.

#include <cmath>

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/plain/remap.h"
#include "backends/cpu/tensor/interpolator.h"
#include "core/base/convert.h"
#include "core/ops/vision/resize.h"

namespace skerry::cpu {
namespace {

using Axes = ops::Resize::Axes;

Kernel nearest(const ops::Resize& op, Binding& io, Axes all) {
  static_assert(Sampling::outside == Remap::outside);
  std::bitset<max_rank> changed;
  for (std::size_t axis = 0; axis < all.size(); ++axis) changed[axis] = all[axis].changes();
  Remap remap(io.dtype(0), io.shape(0), io.out_shape(), changed);
  io.scratch(remap.scratch_bytes());
  io.describe("remap");
  const bool fills = op.crops(io) && io.dtype(0) != DType::string;
  const Tensor fill = fills ? scalar_tensor(op.extrapolation, io.dtype(0)) : Tensor();
  return [&op, remap = std::move(remap), all = std::move(all), fill](const Frame& f) {
    const auto choose = [&](int axis, std::span<Index> sources) {
      for (Index i = 0; i < std::ssize(sources); ++i)
        sources[i] = op.sampling.nearest(all[axis], i);
    };
    remap.run(f.pool, choose, f.in(0), fill.bytes(), f.out(), f.scratch<Index>());
  };
}

template <class T>
Interpolator<T> interpolator(const ops::Resize& op, Binding& io, const Axes& all) {
  Interpolator<T> result(io.kernels(), op.sampling, all, op.extrapolation, io.threads());
  io.scratch(result.scratch_bytes());
  io.describe("interpolate");
  return result;
}

/// Integers are blended as float64, and rounded to the nearest.
Kernel blend_integers(const ops::Resize& op, Binding& io, const Axes& all) {
  auto blender = interpolator<double>(op, io, all);
  const Index in_size = io.size(0);
  const Index out_size = io.out_size();
  const Index place = io.scratch((in_size + out_size) * Index{sizeof(double)});
  return [blender = std::move(blender), in_size, out_size, place,
          dtype = io.dtype(0)](const Frame& f) {
    auto* in = f.scratch<double>(place);
    double* out = in + in_size;
    convert(dtype, f.in(0), DType::f64, in, in_size);
    blender.run(f.pool, in, out, f.scratch());
    for (Index i = 0; i < out_size; ++i) out[i] = std::rint(out[i]);
    convert(DType::f64, out, dtype, f.out(), out_size);
  };
}

Kernel bind(const ops::Resize& op, Binding& io) {
  if (io.out_size() == 0) return io.view();
  Axes all = op.resized_axes(io, io.out_shape());
  if (std::ranges::none_of(all, &ResizedAxis::changes)) return io.view();
  if (op.sampling.filter == Sampling::Filter::nearest) return nearest(op, io, std::move(all));
  if (is_integer(io.dtype(0))) return blend_integers(op, io, all);
  return visit_float(io.dtype(0), [&]<class T>(T) -> Kernel {
    return [blender = interpolator<T>(op, io, all)](const Frame& f) {
      blender.run(f.pool, f.in<T>(0), f.out<T>(), f.scratch());
    };
  });
}

}  // namespace

Binders resize_binders() { return {binder<ops::Resize, bind>()}; }

}  // namespace skerry::cpu
